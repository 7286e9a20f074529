// Draws one table of one module of one run. Data reaches the page only as text nodes.
// The address remembers the view: #run=0&module=app&table=Symbols&search=main
"use strict";

const PAGE = 100;
const { runs, strings } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const sections = [...document.querySelectorAll(".run")];
const view = { run: 0, module: null, table: null, matches: [] };
let lowered; // `strings` in lower case, made at the first search

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function markCurrent(buttons, chosen) {
  [...buttons].forEach((button, index) => button.setAttribute("aria-current", index === chosen));
}

// What goes in a cell, by the kind of its column. Other kinds are plain text.
const drawers = {
  badge(text) {
    const badge = element("span", {}, text);
    badge.dataset.value = text;
    return [badge];
  },
  prose: (text) =>
    text.split(/(?<!`)`([^`\n]+)`(?!`)/).map((part, i) => (i % 2 ? element("code", {}, part) : part)),
  tree(text) {
    const depth = parseInt(text, 10);
    const branch = depth ? "\u00a0\u00a0".repeat(Math.min(depth, 20) - 1) + "└\u00a0" : "";
    return [element("span", { className: "faint" }, branch), text.slice(text.indexOf(" ") + 1)];
  },
  meter(text) {
    if (!text) return [];
    const [cost, limit] = text.split(" / ").map(Number);
    const fill = element("span", { className: cost > limit ? "warning" : "good" });
    fill.style.width = `${Math.min(100, (100 * cost) / (limit || 1))}%`;
    return [element("span", { className: "bar" }, fill), text];
  },
};

function showRun(index, moduleName) {
  view.run = index;
  sections.forEach((section, each) => (section.hidden = each !== index));
  markCurrent(document.querySelectorAll("#runs button"), index);
  const { modules, first } = runs[index];
  byId("module").hidden = !modules.length;
  byId("modules").replaceChildren();
  for (const { name } of modules) byId("modules").append(new Option(name, name));
  if (modules.length) showModule(modules.some((m) => m.name === moduleName) ? moduleName : modules[first].name);
}

function showModule(name) {
  view.module = runs[view.run].modules.find((module) => module.name === name) ?? view.module;
  const { tables, facts } = view.module;
  byId("modules").value = view.module.name;
  byId("facts").textContent = facts;
  for (const box of sections[view.run].querySelectorAll(".box:not(.output)")) {
    box.classList.toggle("chosen", box.dataset.module === name);
  }
  const tabs = tables.map((table) => {
    const size = element("small", {}, (table.cells.length / table.columns.length).toLocaleString("en"));
    return element("button", { onclick: () => showTable(table) }, table.title, size);
  });
  byId("tabs").replaceChildren(...tabs);
  byId("controls").hidden = !tables.length;
  const same = tables.find((table) => table.title === view.table?.title);
  showTable(same ?? tables[0] ?? { title: "", columns: [], cells: [] });
}

function showTable(table) {
  view.table = table;
  markCurrent(byId("tabs").children, view.module.tables.indexOf(table));
  const headings = table.columns.map(([title, kind]) => element("th", { className: kind }, title));
  byId("columns").replaceChildren(...headings);
  byId("filters").replaceChildren(...table.columns.flatMap((_, column) => filterFor(table, column)));
  findRows();
}

// A menu of a column's values, if it is of a kind that has few and has more than one.
function filterFor({ columns, cells }, column) {
  const [title, kind] = columns[column];
  if (kind !== "badge" && kind !== "choice") return [];
  const counts = new Map();
  for (let at = column; at < cells.length; at += columns.length) {
    if (strings[cells[at]]) counts.set(cells[at], (counts.get(cells[at]) ?? 0) + 1);
  }
  if (counts.size < 2) return [];
  const options = [...counts].map(([cell, n]) => new Option(`${strings[cell]} (${n.toLocaleString("en")})`, cell));
  const menu = element("select", { ariaLabel: title, onchange: findRows }, new Option(`any ${title}`, ""), ...options);
  menu.dataset.column = column;
  return [menu];
}

// A row matches if it has every chosen value, and each word of the search in some cell.
function findRows() {
  const { columns, cells } = view.table;
  const width = columns.length;
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) lowered ??= strings.map((string) => string.toLowerCase());
  const chosen = [...byId("filters").children]
    .filter((menu) => menu.value)
    .map((menu) => [Number(menu.dataset.column), Number(menu.value)]);
  const exact = [];
  const others = [];
  for (let at = 0; at < cells.length; at += width) {
    if (!chosen.every(([column, cell]) => cells[at + column] === cell)) continue;
    const has = (word) => columns.some((_, column) => lowered[cells[at + column]].includes(word));
    if (words.every(has)) (words.length && lowered[cells[at]] === words[0] ? exact : others).push(at);
  }
  view.matches = exact.concat(others);
  const [found, total] = [view.matches.length, cells.length / width].map((n) => n.toLocaleString("en"));
  byId("count").textContent = `${found} of ${total}`;
  byId("rows").replaceChildren();
  showMoreRows();
}

function showMoreRows() {
  const { columns, cells } = view.table;
  const rows = byId("rows");
  for (const at of view.matches.slice(rows.children.length, rows.children.length + PAGE)) {
    const row = columns.map(([, kind], column) => {
      const text = strings[cells[at + column]];
      return element("td", { className: kind }, ...(drawers[kind]?.(text) ?? [text]));
    });
    rows.append(element("tr", {}, ...row));
  }
  byId("more").hidden = rows.children.length >= view.matches.length;
}

function rememberView() {
  if (!view.module) return;
  const { run, module, table } = view;
  const address = { run, module: module.name, table: table.title, search: byId("search").value };
  history.replaceState(null, "", `#${new URLSearchParams(address)}`);
}

function start() {
  document.querySelectorAll("#runs button").forEach((button, index) => {
    button.onclick = () => showRun(index, view.module?.name);
  });
  for (const box of document.querySelectorAll("[data-module]")) {
    box.onclick = () => {
      showModule(box.dataset.module);
      byId("modules").scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
    box.onkeydown = (event) => event.key === "Enter" && box.onclick();
  }
  byId("modules").onchange = (event) => showModule(event.target.value);
  byId("search").oninput = findRows;
  byId("more").onclick = showMoreRows;
  for (const event of ["click", "change"]) document.addEventListener(event, rememberView);

  const address = new URLSearchParams(location.hash.slice(1));
  const firstFailure = sections.findIndex((section) => section.dataset.succeeded === "false");
  const asked = parseInt(address.get("run"), 10);
  byId("search").value = address.get("search") ?? "";
  view.table = { title: address.get("table") };
  if (runs.length) showRun(runs[asked] ? asked : Math.max(0, firstFailure), address.get("module"));
}

start();
