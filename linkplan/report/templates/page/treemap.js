// A treemap of nodes {name, label(), size, changes, children}. A click makes `changes` to the address.
// A node's children may take less than its size. The rest is its own, and stays bare.

const LABEL_HEIGHT = 17;
const SMALLEST_TILE = 120; // square pixels

// The "squarified" layout of Bruls, Huizing and van Wijk: the largest nodes go in a strip along the
// shorter side, for as long as each one more makes its tiles squarer. The rest fill what is left.
function* layOut(nodes, total, { x, y, width, height }) {
  const scale = (width * height) / total;
  const visible = nodes.filter(({ size }) => size > 0).sort((a, b) => b.size - a.size);
  const areas = visible.map(({ size }) => size * scale);
  for (let first = 0, end = 0; areas[first] >= SMALLEST_TILE; first = end) {
    const side = Math.min(width, height);
    const worstRatio = (last, sum) =>
      Math.max((areas[first] * side ** 2) / sum ** 2, sum ** 2 / (areas[last] * side ** 2));
    let sum = areas[end++];
    while (end < areas.length && worstRatio(end, sum + areas[end]) <= worstRatio(end - 1, sum))
      sum += areas[end++];
    const thickness = sum / side;
    const isColumn = width >= height;
    for (let at = first, offset = 0; at < end; offset += areas[at++] / thickness) {
      const length = areas[at] / thickness;
      const box = isColumn
        ? { x, y: y + offset, width: thickness, height: length }
        : { x: x + offset, y, width: length, height: thickness };
      yield [visible[at], box];
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
}

// The table below has the same links, so the keyboard skips the tiles.
function* tiles(nodes, total, bounds, hue) {
  let count = 0;
  for (const [{ name, label, size, changes, children }, box] of layOut(nodes, total, bounds)) {
    const { x, y, width, height } = box;
    const ownHue = hue ?? 220 + 137 * count++;
    const title = `${name}: ${byteSize(size)}`;
    const isOpen = children.length > 0 && width > 40 && height > 2 * LABEL_HEIGHT;
    const text = width > 34 && height > 14 ? `${label()} ${byteSize(size)}` : "";
    const tile = link(changes, { title, tabIndex: -1, className: isOpen ? "group" : "" }, text);
    tile.style = `left: ${x}px; top: ${y}px; width: ${width}px; height: ${height}px; --hue: ${ownHue}`;
    yield tile;
    const inside = {
      x: x + 2,
      y: y + LABEL_HEIGHT,
      width: width - 4,
      height: height - LABEL_HEIGHT - 2,
    };
    // One colour for nearly everything would tell nothing apart.
    if (isOpen) yield* tiles(children, size, inside, size > total / 2 && !hue ? undefined : ownHue);
  }
}

function drawTreemap(container, nodes) {
  const total = nodes.reduce((sum, { size }) => sum + size, 0);
  const bounds = { x: 0, y: 0, width: container.clientWidth, height: container.clientHeight };
  container.replaceChildren(...tiles(nodes, total, bounds));
  if (!total) container.append("There is none.");
}
