// Symbols' names: shown demangled, and as links to their stories.

// Sentences put names between backticks, as in formats.py.
const QUOTED = /(?<!`)`([^`\n]+)`(?!`)/g;

const readable = (name) => printable(demangledNames.get(name) ?? name);

// The innermost <template arguments> that are not "…" yet. Those of `operator<` are not a pair.
const TEMPLATE_ARGUMENTS = /(?<!operator<?)<(?!…>)(?:[^<>]|<…>)*>/g;

// A C++ name can fill a screen. Its template arguments go, from the inside out, until it fits.
function abbreviated(name, room) {
  let text = readable(name);
  while (demangledNames.has(name) && text.length > room) {
    const shorter = text.replace(TEMPLATE_ARGUMENTS, "<…>");
    if (shorter === text) break;
    text = shorter;
  }
  return text;
}

// `changes` are to the address, for a story in a module that is not the one on show.
function symbolLink(name, module, changes = {}) {
  const symbol = printable(name);
  if (!module.positions.has(symbol)) return readable(name);
  const title = demangledNames.has(name) ? `${readable(name)}\n${symbol}` : "";
  return link({ ...changes, symbol }, { title }, abbreviated(name, 100));
}

function prose(text, module) {
  const code = (name) => element("code", {}, symbolLink(name, module));
  return text.split(QUOTED).map((piece, at) => (at % 2 ? code(piece) : printable(piece)));
}

// Diagnostics and expectations are markup, and each says which module it is about.
async function linkNamesIn(section, run, shown) {
  for (const code of all("[data-about] [data-name]", section)) {
    const about = code.closest("[data-about]").dataset.about || run.first;
    const entry = run.modules.find(({ name }) => name === about);
    const module = entry && (await openModule(entry));
    if (!module?.positions.has(code.dataset.name)) continue;
    const changes = about === shown.name ? {} : { module: about };
    code.replaceChildren(symbolLink(code.dataset.name, module, changes));
  }
}
