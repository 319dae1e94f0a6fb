// A treemap of bytes. A tile is { name, base, head }, and may have a `group` and a `pair`.
// A side that was not measured is null, and then the tile claims no change.

const NEGLIGIBLE_SHARE = 0.001; // a few bytes must not paint a large tile

const areaOf = (tile) => Math.max(tile.base ?? 0, tile.head ?? 0);
const sumOf = (items, read) => items.reduce((sum, item) => sum + read(item), 0);

// Fills the box with rows of items, each row as near to squares as it can be. Gives [item, box].
function squarified(items, weightOf, box) {
  const sorted = [...items].sort((a, b) => weightOf(b) - weightOf(a));
  const scale = (box.width * box.height) / sumOf(sorted, weightOf);
  const areas = sorted.map((item) => weightOf(item) * scale);
  const placed = [];
  let { x, y, width, height } = box;
  while (placed.length < sorted.length) {
    const [start, side, isColumn] = [placed.length, Math.min(width, height), width >= height];
    const worst = (sum, last) => Math.max((side ** 2 * areas[start]) / sum ** 2, sum ** 2 / (side ** 2 * last));
    let [end, sum] = [start + 1, areas[start]];
    while (end < areas.length && worst(sum + areas[end], areas[end]) <= worst(sum, areas[end - 1])) sum += areas[end++];
    const thickness = sum / side;
    for (let [at, offset] = [start, 0]; at < end; offset += areas[at++] / thickness) {
      const length = areas[at] / thickness;
      const own = isColumn
        ? { x, y: y + offset, width: thickness, height: length }
        : { x: x + offset, y, width: length, height: thickness };
      placed.push([sorted[at], own]);
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return placed;
}

function toneOf(tile) {
  const change = difference(tile.base, tile.head);
  if (!change) return change === 0 ? "same" : "uncompared";
  const share = Math.abs(change) / areaOf(tile);
  if (share < NEGLIGIBLE_SHARE) return "same";
  return `${change > 0 ? "grew" : "shrank"}.${share < 0.05 ? "little" : share < 0.3 ? "some" : "much"}`;
}

function changeOf(tile) {
  if (tile.base === 0) return "new";
  if (tile.head === 0) return "gone";
  return tile.base === tile.head ? "" : percentChange(tile.base, tile.head);
}

function captionOf(tile) {
  const change = difference(tile.base, tile.head);
  const figures = change ? `${size(tile.base)} → ${size(tile.head)}` : size(areaOf(tile));
  return [el("code", tile.name), ` ${figures} `, signed(change, size), change ? ` (${changeOf(tile)})` : ""];
}

// What the tiles leave of a whole, so that the map always adds up to it.
function restTile(name, tiles, base, head) {
  const left = (whole, side) => (whole == null ? null : Math.max(0, whole - sumOf(tiles, (tile) => tile[side])));
  return { name, base: left(base, "base"), head: left(head, "head") };
}

// `shape` is the map's width over its height.
function treemap(allTiles, shape) {
  const tiles = allTiles.filter(areaOf);
  if (!tiles.length) return null;
  const groups = new Map();
  for (const tile of tiles) {
    const key = tile.group ?? tile;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(tile);
  }
  const movement = (tile) => Math.abs(difference(tile.base, tile.head));
  const first = tiles.reduce((a, b) => ((movement(b) - movement(a) || areaOf(b) - areaOf(a)) > 0 ? b : a));
  const [map, caption] = [el("div.treemap"), el("p.caption")];
  const choose = (tile, element) => {
    map.querySelector(".chosen")?.classList.remove("chosen");
    element.classList.add("chosen");
    caption.replaceChildren(el("span", captionOf(tile)));
  };
  map.style.aspectRatio = shape;
  const place = (element, { x, y, width, height }) => {
    const [left, wide] = [x / shape, width / shape];
    Object.assign(element.style, { left: `${100 * left}%`, top: `${100 * y}%`, width: `${100 * wide}%`, height: `${100 * height}%` });
    map.append(element);
  };
  const whole = { x: 0, y: 0, width: shape, height: 1 };
  for (const [group, groupBox] of squarified(groups.values(), (each) => sumOf(each, areaOf), whole)) {
    for (const [tile, box] of squarified(group, areaOf, groupBox)) {
      const element = tileElement(tile);
      element.addEventListener("pointerenter", () => choose(tile, element));
      if (tile === first) choose(tile, element);
      place(element, box);
    }
    if (groups.size < tiles.length) place(el("span.outline"), groupBox);
  }
  new ResizeObserver(() => fitLabels(map)).observe(map);
  return el("figure", map, el("figcaption", caption, treemapKey(tiles)));
}

function tileElement(tile) {
  const figures = [size(tile.head || areaOf(tile)), changeOf(tile)].filter(Boolean);
  const label = el("span", el("b", tile.label ?? tile.name), figures.map((text) => [el("span.figure", text), " "]));
  const classes = `tile.${toneOf(tile)}`;
  const element = tile.pair ? caseLink(`a.${classes}`, tile.pair, DEFAULT_VIEW, label) : el(`span.${classes}`, label);
  if (tile.pair) element.tabIndex = -1; // the tables and the list give the keyboard the same figures
  else element.role = "img";
  element.ariaLabel = element.title = el("span", captionOf(tile)).textContent.trim();
  return element;
}

// A cut figure reads as another number, so a label gives up its figures, one by one, until it fits.
function fitLabels(map) {
  for (const figure of map.querySelectorAll(".figure")) figure.hidden = false;
  for (let round = 0; round < 2; round++) {
    const isCut = ({ firstChild: label, clientHeight }) => label.scrollWidth > label.clientWidth || label.offsetHeight > clientHeight;
    const figures = [...map.querySelectorAll(".tile")].filter(isCut).map((tile) => tile.querySelector(".figure:not([hidden])"));
    for (const figure of figures.filter(Boolean)) figure.hidden = true;
  }
}

function treemapKey(tiles) {
  if (tiles.every((tile) => toneOf(tile) === "uncompared")) return el("p.key", "Only one side has these bytes.");
  const entry = (tone, title) => el("span.legend", el(`span.swatch.${tone}`), title);
  return el("p.key", entry("grew.much", "grew"), entry("shrank.much", "shrank"), entry("same", "within 0.1%"), "Area: the larger side.");
}

const wideShape = () => (innerWidth < 640 ? 1 : 2.4);
