// The treemap above the Sizes table. It shows the rows that match, by the column that is sorted.

const RETAINED = "with what it alone keeps";
const MEASURES = new Map([
  ["IR", "IR by input"],
  ["debug info", "debug info by input"],
  [RETAINED, "what each symbol alone keeps alive"],
]);

// `push_back` for `void std::vector<int>::push_back(int&&)`.
function lastWord(name) {
  if (!demangledNames.has(name)) return readable(name);
  return abbreviated(name, 0)
    .replaceAll("<…>", "")
    .replace(/\([^()]*\)[^():]*$/, "")
    .split("::")
    .at(-1);
}

function symbolNode(name, size) {
  return {
    name: readable(name),
    label: () => lastWord(name),
    size,
    changes: { symbol: printable(name) },
    children: [],
  };
}

function nodesByInput(rows, sizeOf) {
  const inputs = new Map();
  for (const row of rows) {
    const [name, input] = row;
    if (!inputs.has(input)) {
      const label = () => printable(input).split("/").at(-1);
      inputs.set(input, {
        name: printable(input),
        label,
        size: 0,
        changes: { "only.input": input },
        children: [],
      });
    }
    inputs.get(input).size += sizeOf(row);
    inputs.get(input).children.push(symbolNode(name, sizeOf(row)));
  }
  return [...inputs.values()];
}

// Each symbol lies inside the one that alone keeps it, which the last column names.
function nodesByKeeper(rows, sizeOf) {
  const nodes = new Map(rows.map((row) => [row[0], symbolNode(row[0], sizeOf(row))]));
  const roots = [];
  for (const row of rows) (nodes.get(row.at(-1))?.children ?? roots).push(nodes.get(row[0]));
  return roots;
}

function drawSizes({ table, sort }, matches) {
  byId("sizes").hidden = table.title !== "Sizes" || !matches.length;
  if (byId("sizes").hidden) return;
  const sorted = sort.replace(/^-/, "");
  const measure = MEASURES.has(sorted) ? sorted : "IR";
  const choice = ([title, words]) =>
    link({ sort: `-${title}` }, { id: `measure-${title}`, ariaCurrent: title === measure }, words);
  byId("measures").replaceChildren(...[...MEASURES].map(choice));
  const at = table.columns.findIndex(({ title }) => title === measure);
  const rows = matches.map((number) => table.rows[number]);
  const nodesOf = measure === RETAINED ? nodesByKeeper : nodesByInput;
  drawTreemap(
    byId("treemap"),
    nodesOf(rows, (row) => row[at]),
  );
}
