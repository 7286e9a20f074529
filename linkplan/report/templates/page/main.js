// Draws the view that the address asks for, whenever it changes.

const NO_MODULE = { name: "", facts: "", tables: [], positions: new Map() };
const NO_TABLE = { title: "", columns: [], rows: [], marks: {} };
let drawn; // the address of the table on show
let subject; // the module, the table and the input that it is about

// What the address leaves out, or gets wrong, is what a reader most likely wants.
async function askedView() {
  const run =
    runs[parseInt(asked("run"), 10)] ?? runs.find(({ succeeded }) => !succeeded) ?? runs[0];
  const named = (wanted) => run.modules.find(({ name }) => name === wanted);
  const entry = named(asked("module")) ?? named(run.first);
  const module = entry ? await openModule(entry) : NO_MODULE;
  const search = asked("search");
  const words = searchWords(search);
  const table =
    module.tables.find(({ title }) => title === asked("table")) ??
    module.tables.find((each) => findRows(each, words).length) ??
    module.tables[0] ??
    NO_TABLE;
  return { run, module, table, search, words, sort: asked("sort") };
}

function drawExplorer(view) {
  const focused = document.activeElement.id;
  const matches = filteredRows(view);
  byId("explorer").hidden = view.module === NO_MODULE;
  byId("elsewhere").hidden = !view.words.length || view.run.modules.length < 2;
  byId("elsewhere").replaceChildren("Searching the other modules…");
  drawModuleMenu(view);
  drawTabs(view);
  drawFilters(view);
  drawTable(view, matches);
  drawSizes(view, matches);
  // A control that was drawn anew keeps the keyboard.
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

// Back and reload return to where the reader was. A link to another table leads to its top.
function placeView({ module, table }) {
  const previous = subject;
  subject = [module.name, table.title, asked("only.input")].join("\n");
  if (history.state) scrollTo(0, history.state.scrollY);
  else if (subject !== previous && byId("explorer").getBoundingClientRect().top < 0)
    byId("explorer").scrollIntoView();
}

// Until a new address has been drawn, the position still belongs to the one before.
function rememberPlace() {
  if (drawn === addressWith({})) history.replaceState({ scrollY }, "");
}

// Unpacking takes time, in which the address may change again. Then the later call draws.
async function show() {
  const address = location.hash;
  const isStale = () => location.hash !== address;
  document.body.ariaBusy = true;
  byId("search").value = asked("search");
  const view = await askedView();
  const { run, module, search, words } = view;
  const symbol = asked("symbol");
  const story = symbol && module !== NO_MODULE ? await storyOf(module, symbol) : null;
  if (isStale()) return;

  drawRuns(view);
  // A story opens over the table, which keeps its rows and its place.
  if (drawn !== addressWith({})) {
    drawn = addressWith({});
    drawExplorer(view);
    revealChosenBox();
    placeView(view);
    await linkNamesIn(all(".run")[runs.indexOf(run)], run, module);
    if (isStale()) return;
  }
  if (symbol) drawStory(symbol, story, module);
  else closeStory();

  if (words.length) {
    const results = await searchModules(
      run.modules.filter(({ name }) => name !== module.name),
      search,
    );
    if (isStale()) return;
    drawElsewhere(results);
  }
  document.body.ariaBusy = false;
}

function onKey(event) {
  const isTyping = event.target.matches("input, select");
  if (event.key === "Tab" && asked("symbol")) keepFocusInStory(event);
  else if (event.key === "Escape" && asked("symbol")) {
    go({});
    event.preventDefault();
  } else if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    if (asked("symbol")) go({});
    byId("search").focus();
    event.preventDefault();
  }
}

function start() {
  const search = byId("search");
  // One search is one step of the history, however many keys it takes.
  search.oninput = () =>
    go({ search: search.value }, { replace: Boolean(asked("search") && search.value) });
  byId("modules").onchange = (event) => go({ module: event.target.value });
  for (const box of all("[data-module]")) {
    box.addEventListener("click", () => byId("modules").scrollIntoView({ block: "nearest" }));
  }
  // The browser would restore the position before the table has been drawn.
  history.scrollRestoration = "manual";
  addEventListener("scrollend", rememberPlace);
  addEventListener("click", rememberPlace, { capture: true });
  addEventListener("keydown", onKey);
  addEventListener("hashchange", show);
  addEventListener("resize", () => askedView().then((view) => drawSizes(view, filteredRows(view))));
  show();
}

if (runs.length) start();
