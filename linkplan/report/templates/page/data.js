// What page/html.py wrote.
//
//   runs     [{succeeded, first, modules: [{name, facts, differs, built, tables, stories}]}]
//   chunks   a module's `tables` and `stories` are indexes here. Each is JSON, or that deflated:
//            {names, demangled, tables: [{title, columns, rows, marks}]}
//            {lines, demangled, stories}, with one story for each of `names`
//   marks    by row, how it differs in the other runs: `RowMarks` of page/differences.py

const { runs, chunks } = JSON.parse(byId("data").textContent);
const demangledNames = new Map(); // from every chunk that has been unpacked

function memoized(compute) {
  const results = new Map();
  return (key) => (results.has(key) ? results : results.set(key, compute(key))).get(key);
}

function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new Response(
    new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

const unpack = memoized(async (index) => {
  const chunk =
    typeof chunks[index] === "string" ? await inflate(chunks[index]) : chunks[index];
  for (const [name, readable] of chunk.demangled) demangledNames.set(name, readable);
  return chunk;
});

// A module with its tables, and with the position of each name that has a story.
const openModule = memoized(async (module) => {
  const { names, tables } = await unpack(module.tables);
  const positions = new Map(names.map((name, position) => [printable(name), position]));
  return { ...module, tables, positions };
});

// The summary's lines, then each paragraph as its heading and its lines. Null for an unknown name.
async function storyOf(module, name) {
  const { lines, stories } = await unpack(module.stories);
  return (
    stories[module.positions.get(name)]?.map((part) => part.map((line) => lines[line])) ?? null
  );
}
