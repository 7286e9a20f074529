// The panel with a symbol's story. Its words are those of `linkplan why`.

const MOST_LINES = 20; // of one paragraph, until it is unfolded
let opener; // where the keyboard goes back to

function storyParts(story, module) {
  const [summary, ...paragraphs] = story;
  const drawLine = (line) => element("p", {}, ...prose(line, module));
  const drawParagraph = ([heading, ...lines]) => [
    element("h3", {}, printable(heading)),
    element("div", { className: "lines" }, ...folded(lines, MOST_LINES, drawLine)),
  ];
  return [...summary.map(drawLine), ...paragraphs.flatMap(drawParagraph)];
}

function drawStory(name, story, module) {
  const panel = byId("story");
  if (panel.hidden) opener = document.activeElement;
  const unknown = element(
    "p",
    {},
    module.built
      ? `${module.name} does not mention it.`
      : `${module.name} was not built, so what became of it is not known.`,
  );
  panel.replaceChildren(
    link({}, { className: "close", title: "Escape" }, "Close"),
    element("h2", {}, readable(name)),
    element("p", { className: "place" }, demangledNames.has(name) ? name : ""),
    ...(story ? storyParts(story, module) : [unknown]),
  );
  panel.hidden = false;
  panel.scrollTop = 0;
  panel.focus();
}

function closeStory() {
  const hadFocus = byId("story").contains(document.activeElement);
  byId("story").hidden = true;
  if (hadFocus) opener?.focus({ preventScroll: true });
}

// The story covers part of the page, or all of it, so Tab goes round within it.
function keepFocusInStory(event) {
  const stops = all("#story :is(a[href], button)");
  const [first, last] = event.shiftKey ? [stops.at(-1), stops[0]] : [stops[0], stops.at(-1)];
  const focused = document.activeElement;
  const isAtStart = event.shiftKey && focused === byId("story");
  if (focused !== last && !isAtStart && byId("story").contains(focused)) return;
  first.focus();
  event.preventDefault();
}
