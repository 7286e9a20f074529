// The kinds of column that page/tables.py names, and how each draws a cell.

function byteSize(size) {
  if (size < 1000) return `${size} B`;
  return size < 999_950 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

// The names that the search found come first, so that none of them is folded away.
function nameList(names, { words }, draw) {
  const isFound = (name) => hasAnyWord(name, words);
  const ordered = [...names.filter(isFound), ...names.filter((name) => !isFound(name))];
  const last = ordered.at(-1);
  return folded(ordered, 5, (name) => [draw(name), name === last ? "" : ", "]);
}

function drawSymbols(names, view) {
  return nameList(names, view, (name) => symbolLink(name, view.module));
}

function drawModules(names, view) {
  const isModule = (name) => view.run.modules.some((module) => module.name === name);
  return nameList(names, view, (name) =>
    isModule(name) ? link({ module: name }, {}, name) : printable(name),
  );
}

function drawInput(name) {
  if (!name) return [element("span", { className: "faint" }, "no one input")];
  return [link({ table: "Sizes", "only.input": name }, {}, printable(name))];
}

function drawBadge(text) {
  const badge = element("span", {}, text);
  badge.dataset.value = text;
  return [badge];
}

function drawBranch([name, depth], { module, sort }) {
  const branch = depth && !sort ? "\u00a0\u00a0".repeat(Math.min(depth, 20) - 1) + "└\u00a0" : "";
  return [element("span", { className: "faint" }, branch), symbolLink(name, module)];
}

function drawMeter([cost, limit]) {
  if (cost === undefined) return [];
  const fill = element("span", { className: cost > limit ? "warning" : "good" });
  fill.style.width = `${Math.min(100, (100 * cost) / (limit || 1))}%`;
  return [element("span", { className: "gauge" }, fill), `${cost} / ${limit}`];
}

function drawDiff(lines) {
  const looks = { "+": "added", "-": "removed" };
  return folded(lines, 12, (line) => [
    element("div", { className: looks[line[0]] ?? "" }, printable(line)),
  ]);
}

const plain = (text) => [printable(text)];
const numeric = (format) => ({
  look: "numeric",
  draw: (value) => (value ? [format(value)] : []),
});

// `look` is the cell's classes. A kind with `hasMenu` has few values, and gets a filter.
const KINDS = {
  name: { look: "mono", draw: plain },
  choice: { look: "", draw: plain, hasMenu: true },
  badge: { look: "badge", draw: drawBadge, hasMenu: true },
  prose: { look: "prose", draw: (text, { module }) => (text ? prose(text, module) : []) },
  symbol: { look: "mono", draw: (name, { module }) => [symbolLink(name, module)] },
  symbols: { look: "mono", draw: drawSymbols },
  scope: {
    look: "mono",
    draw: (names, view) => (names.length ? drawSymbols(names, view) : ["the whole module"]),
  },
  modules: { look: "mono", draw: drawModules },
  input: { look: "mono", draw: drawInput, hasMenu: true },
  tree: { look: "mono", draw: drawBranch },
  diff: { look: "mono diff", draw: drawDiff },
  meter: { look: "meter", draw: drawMeter },
  number: numeric(counted),
  size: numeric(byteSize),
  share: numeric((share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}%`),
  time: numeric((seconds) => `${(1000 * seconds).toFixed(1)} ms`),
};

const variant = (...content) => element("div", { className: "variant" }, ...content);

// `others` are the values that the cell has in other runs of a matrix, each with those runs.
function drawCell(value, { title, kind }, others, view) {
  const { look, draw } = KINDS[kind];
  const drawn = (each) => draw(each, view).filter((piece) => piece !== "");
  const cell = element("td", { className: look }, ...drawn(value));
  cell.dataset.title = title;
  cell.classList.toggle("differs", others.length > 0);
  const drawOther = ([other, runs]) => {
    const content = drawn(other);
    return variant(`${printable(runs)}: `, ...(content.length ? content : ["none"]));
  };
  cell.append(...folded(others, 3, drawOther));
  return cell;
}

// What other runs say of a row as a whole. It goes in the first cell.
function drawRowMarks(cell, name, { absent_in, only_in, changed_in }) {
  const toChange = link({ table: "Differences", search: printable(String(name)) }, {}, "other IR");
  const notes = [
    absent_in && variant(`${printable(absent_in)}: absent`),
    only_in && variant(`only in ${printable(only_in)}`),
    changed_in && variant(`${printable(changed_in)}: `, toChange),
  ].filter(Boolean);
  if (notes.length) cell.classList.add("differs");
  cell.append(...notes);
}
