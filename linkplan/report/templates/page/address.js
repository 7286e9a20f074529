// The address is the page's only state, so Back, reload and a pasted address need no code.
// Whatever changes the view changes the address, and `show` draws what the address says:
//
//   #run=1&module=app&table=Symbols&search=area&only.state=lost&sort=-origin&rows=200&symbol=main

// Filters and the order belong to one table.
const isOfTable = (key) => key === "sort" || key.startsWith("only.");

const asked = (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "";

// This address, without its story and with `changes`. An empty value removes its key.
function addressWith(changes) {
  const view = new URLSearchParams(location.hash.slice(1));
  view.delete("symbol");
  // Other rows start at their first page again.
  if (Object.keys(changes).some((key) => key !== "symbol")) view.delete("rows");
  if ("table" in changes || "module" in changes) {
    for (const key of [...view.keys()].filter(isOfTable)) view.delete(key);
  }
  for (const [key, value] of Object.entries(changes)) {
    if (value === "") view.delete(key);
    else view.set(key, value);
  }
  // A browser takes a bare "#" for the top of the page.
  return `#${String(view) || "module="}`;
}

function go(changes, { replace = false } = {}) {
  if (replace) location.replace(addressWith(changes));
  else location.assign(addressWith(changes));
}

function link(changes, properties, ...children) {
  return element("a", { href: addressWith(changes), ...properties }, ...children);
}
