// The table: which rows the view asks for, in what order, and a page of them at a time.

const PAGE = 100;

function filteredRows({ table, words }) {
  const chosen = table.columns
    .map(({ title }, at) => [at, asked(`only.${title}`)])
    .filter(([, value]) => value);
  const wantsDiffering = asked("only.differing") && hasDifferences(table);
  return findRows(table, words).filter(
    (number) =>
      chosen.every(([at, value]) => table.rows[number][at] === value) &&
      (!wantsDiffering || number in table.marks),
  );
}

// `sort` is a column's title, after a "-" for the largest first.
function sortedRows(numbers, { columns, rows }, sort) {
  const at = columns.findIndex(({ title }) => title === sort.replace(/^-/, ""));
  if (at < 0) return numbers;
  const keys = rows.map((row) => {
    const key = (Array.isArray(row[at]) ? row[at][0] : row[at]) ?? 0;
    return typeof key === "string" ? (demangledNames.get(key) ?? key).toLowerCase() : key;
  });
  const direction = sort.startsWith("-") ? -1 : 1;
  return numbers.toSorted((a, b) => direction * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
}

// A row of a tree makes sense only below its parent, so that is shown whether it matches or not.
function withAncestors(numbers, { rows }) {
  const matches = new Set(numbers);
  const shown = new Set();
  const path = [];
  rows.forEach(([[, depth]], number) => {
    path.splice(depth, Infinity, number);
    if (matches.has(number)) for (const step of path) shown.add(step);
  });
  return [...shown];
}

// Unless sorted, the very name that was typed comes first, then names that have a word of it.
function orderedRows(numbers, { table, sort, search, words }) {
  if (sort) return sortedRows(numbers, table, sort);
  if (table.columns[0]?.kind === "tree") return withAncestors(numbers, table);
  if (!search) return numbers;
  const ranked = [[], [], []];
  for (const number of numbers) {
    const row = table.rows[number];
    ranked[isExactMatch(row, search) ? 0 : hasAnyWord(row[0], words) ? 1 : 2].push(number);
  }
  return ranked.flat();
}

// A click sorts by the column, a second turns the order round, and a third undoes it.
function drawHeading({ title, kind }, { sort }) {
  const isNumeric = KINDS[kind].look.includes("numeric");
  const cycle = isNumeric ? [`-${title}`, title, ""] : [title, `-${title}`, ""];
  const next = cycle[sort ? cycle.indexOf(sort) + 1 : 0];
  const heading = element("th", { className: isNumeric ? "numeric" : "" });
  heading.append(link({ sort: next }, { id: `sort-${title}` }, title));
  if (sort && cycle.includes(sort)) heading.ariaSort = sort === title ? "ascending" : "descending";
  return heading;
}

function drawTable(view, matches) {
  const { columns, rows, marks } = view.table;
  const ordered = orderedRows(matches, view);
  const matching = new Set(matches);
  const drawRow = (number) => {
    const mark = marks[number];
    const cells = columns.map((column, at) =>
      drawCell(rows[number][at], column, mark?.values?.[at] ?? [], view),
    );
    if (mark) drawRowMarks(cells[0], rows[number][0], mark);
    const isFaint = !matching.has(number) || mark?.only_in;
    return element("tr", { className: isFaint ? "context" : "" }, ...cells);
  };
  const shown = Math.max(parseInt(asked("rows"), 10) || 0, PAGE);
  byId("columns").replaceChildren(...columns.map((column) => drawHeading(column, view)));
  byId("count").textContent = rows.length
    ? `${counted(matches.length)} of ${counted(rows.length)}`
    : "Nothing was recorded.";
  byId("rows").replaceChildren(...ordered.slice(0, shown).map(drawRow));
  byId("more").hidden = shown >= ordered.length;
  byId("more").onclick = () => go({ rows: shown + PAGE }, { replace: true });
}
