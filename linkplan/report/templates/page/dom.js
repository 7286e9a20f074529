// Making elements. Data reaches the page only through here, as text nodes and attributes.

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const counted = (number) => number.toLocaleString("en");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Names are any bytes. As in a terminal, those that do not print are spelled out.
function printable(text) {
  return text.replace(/(?![\n\t])[\p{C}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0).toString(16);
    return code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`;
  });
}

// The first few of `items`, each drawn as a list of nodes, and a button that unfolds more.
function folded(items, most, draw) {
  if (items.length <= most + 1) return items.flatMap(draw);
  const rest = items.slice(most);
  const button = element("button", { className: "unfold" }, `and ${counted(rest.length)} more`);
  button.onclick = () => {
    const unfolded = element("span", { tabIndex: -1 }, ...folded(rest, 500, draw));
    button.replaceWith(unfolded);
    unfolded.focus({ preventScroll: true });
  };
  return [...items.slice(0, most).flatMap(draw), button];
}
