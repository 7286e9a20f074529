// What leads to another view: the runs, the graph, the module menu, the tabs and the filters.

function drawRuns({ run, module }) {
  all(".run").forEach((section, index) => (section.hidden = runs[index] !== run));
  all("#runs a").forEach((anchor, index) => {
    anchor.href = addressWith({ run: index, symbol: asked("symbol") });
    anchor.setAttribute("aria-current", runs[index] === run);
  });
  const differing = new Set(run.modules.filter(({ differs }) => differs).map(({ name }) => name));
  for (const box of all(".run:not([hidden]) [data-module]")) {
    const name = box.dataset.module;
    box.setAttribute("href", addressWith({ module: name }));
    if (box.matches(".output")) continue;
    box.classList.toggle("chosen", name === module.name);
    box.classList.toggle("differs", differing.has(name));
  }
}

// A large graph scrolls within its card. The chosen module, at first the destination, is kept in
// sight, and the page itself stays where it is.
function revealChosenBox() {
  const box = document.querySelector(".run:not([hidden]) .box.chosen");
  if (!box) return;
  const card = box.closest(".graph");
  const [inner, outer] = [box.getBoundingClientRect(), card.getBoundingClientRect()];
  const bottom = Math.min(outer.bottom, Math.max(innerHeight, outer.top + 2 * inner.height));
  if (inner.top < outer.top || inner.bottom > bottom)
    card.scrollTop += (inner.top + inner.bottom - outer.top - bottom) / 2;
  if (inner.left < outer.left || inner.right > outer.right)
    card.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
}

function drawModuleMenu({ run, module }) {
  const option = ({ name, differs }) => new Option(differs ? `${name} ≠` : name, name);
  byId("modules").replaceChildren(...run.modules.map(option));
  byId("modules").value = module.name;
  byId("facts").textContent = module.facts;
}

const hasDifferences = (table) => Object.keys(table.marks).length > 0;

function drawTabs({ module, table: shown, words }) {
  const tabs = module.tables.map((table) => {
    const count = element("small", {}, counted(findRows(table, words).length));
    const properties = {
      ariaCurrent: table === shown,
      className: hasDifferences(table) || table.title === "Differences" ? "differs" : "",
    };
    return link(
      { table: table.title },
      { id: `tab-${table.title}`, ...properties },
      table.title,
      count,
    );
  });
  byId("tabs").replaceChildren(...tabs);
}

function drawFilters({ table }) {
  const filters = table.columns.flatMap((column, at) =>
    KINDS[column.kind].hasMenu ? menuOf(table, at) : [],
  );
  if (hasDifferences(table)) {
    const box = element("input", {
      id: "only.differing",
      type: "checkbox",
      checked: asked("only.differing"),
    });
    box.onchange = () => go({ [box.id]: box.checked ? "yes" : "" });
    filters.push(element("label", {}, box, " only what differs between runs"));
  }
  byId("filters").replaceChildren(...filters);
}

function menuOf({ columns, rows }, at) {
  const { title } = columns[at];
  const key = `only.${title}`;
  const counts = new Map(asked(key) ? [[asked(key), 0]] : []);
  for (const row of rows) if (row[at]) counts.set(row[at], (counts.get(row[at]) ?? 0) + 1);
  if (counts.size < 2 && !asked(key)) return [];
  const options = [...counts].map(
    ([value, count]) => new Option(`${printable(value)} (${counted(count)})`, value),
  );
  const menu = element(
    "select",
    { id: key, ariaLabel: title },
    new Option(`any ${title}`, ""),
    ...options,
  );
  menu.value = asked(key);
  menu.onchange = () => go({ [key]: menu.value });
  return [menu];
}

// `results` are those of the other modules.
function drawElsewhere(results) {
  const draw = ({ module, table, count }) =>
    link(
      { module: module.name, table: table.title },
      {},
      module.name,
      element("small", {}, counted(count)),
    );
  const found = results.length
    ? ["In other modules:", ...folded(results, 8, draw)]
    : ["No other module has it."];
  byId("elsewhere").replaceChildren(...found);
}
