// Which rows a search finds. A row must have every word, mangled or not, shown or folded away.

// `@"a b"`, as pasted from IR, means `a b`.
const bareName = (typed) =>
  typed
    .trim()
    .replace(/^@/, "")
    .replace(/^"(.*)"$/, "$1");

function searchWords(search) {
  return search
    .toLowerCase()
    .split(/\s+/)
    .map((word) => word.replace(/^@?"?|"$/g, ""))
    .filter(Boolean);
}

function inBothForms(cell) {
  if (typeof cell !== "string") return "";
  if (!demangledNames.size) return cell;
  const names = [cell, ...Array.from(cell.matchAll(QUOTED), (found) => found[1])];
  return [cell, ...names.flatMap((name) => demangledNames.get(name) ?? [])].join(" ");
}

const hasAnyWord = (cell, words) =>
  words.some((word) => inBothForms(cell).toLowerCase().includes(word));

const rowTexts = memoized(({ rows }) =>
  rows.map((row) => row.flat().map(inBothForms).join(" ").toLowerCase()),
);

// The numbers of the rows.
function findRows(table, words) {
  const numbers = [...table.rows.keys()];
  if (!words.length) return numbers;
  const texts = rowTexts(table);
  return numbers.filter((number) => words.every((word) => texts[number].includes(word)));
}

// Whether the row is about the very name that was typed, with or without its parameters.
function isExactMatch(row, search) {
  const name = bareName(search);
  return row[0] === name || demangledNames.get(row[0])?.split("(")[0] === name.split("(")[0];
}

// Each module that has a match, with its first such table. Those that define the name come first.
async function searchModules(entries, search) {
  const words = searchWords(search);
  const results = [];
  for (const module of await Promise.all(entries.map(openModule))) {
    const found = module.tables.map((table) => ({ table, numbers: findRows(table, words) }));
    const { table, numbers } = found.find((each) => each.numbers.length) ?? {};
    if (!table) continue;
    const isDefinition = (row) => row[1] === "defined" && isExactMatch(row, search);
    const defines = numbers.some((number) => isDefinition(table.rows[number]));
    results.push({ module, table, count: numbers.length, defines });
  }
  return results.sort((a, b) => b.defines - a.defines);
}
