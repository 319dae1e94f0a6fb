// Draws base and head bytes: as stacked bars on one scale, and as a treemap.

const UNSPLIT = "not split";
const PART_ORDER = ["program", "delegate", "weights", "constants", "padding"];
const DELEGATE_SHADES = 3;
const MOST_CASE_TILES = 100;
const backendShades = new Map();

const partsOf = (pte) => pte.parts ?? { [UNSPLIT]: pte.size };
const partRank = (part) => PART_ORDER.findIndex((name) => part.split(":")[0] === name);
const inPartOrder = (parts) => parts.sort((a, b) => partRank(a) - partRank(b) || (a < b ? -1 : 1));

// A backend keeps one colour throughout the page.
function partClass(part) {
  const kind = PART_ORDER[partRank(part)] ?? "other";
  if (kind !== "delegate") return `part-${kind}`;
  if (!backendShades.has(part)) backendShades.set(part, backendShades.size % DELEGATE_SHADES);
  return `part-delegate-${backendShades.get(part)}`;
}

function bar(pte, scale) {
  const track = el("span.bar");
  if (!pte) return track;
  const parts = partsOf(pte);
  for (const part of inPartOrder(Object.keys(parts))) {
    if (!parts[part]) continue;
    const segment = el(`span.${partClass(part)}`);
    segment.style.width = `${(100 * parts[part]) / scale}%`;
    segment.title = `${visible(part)}: ${size(parts[part])}`;
    track.append(segment);
  }
  return track;
}

const scaleOf = (base, head) => Math.max(base?.size ?? 0, head?.size ?? 0, 1);

function smallBars(base, head) {
  const scale = scaleOf(base, head);
  const bars = el("span.small-bars", bar(base, scale), bar(head, scale));
  bars.ariaHidden = "true";
  return bars;
}

const bytesRow = (name, base, head) => [name, measured(base, roundBytes), measured(head, roundBytes), changeInBytes(base, head)];

function bytesPicture(base, head) {
  const scale = scaleOf(base, head);
  const line = (side, pte) => [muted(side), bar(pte, scale), el("span", measured(pte?.size, size))];
  const rows = inPartOrder(keysOf(base?.parts, head?.parts)).map((part) =>
    bytesRow(
      el("span.legend", el(`span.swatch.${partClass(part)}`), part.replace(/^delegate:/, "delegate: ")),
      countOf(base?.parts, part),
      countOf(head?.parts, part),
    ),
  );
  rows.push(bytesRow(el("b", "total"), base?.size, head?.size));
  if (base?.duplicate_bytes || head?.duplicate_bytes) {
    rows.push(bytesRow("of which stored twice", base?.duplicate_bytes, head?.duplicate_bytes));
  }
  return [
    el("div.bars", line("Base", base), line("Head", head)),
    table(["Part", "Base", "Head", "Change"], rows),
  ];
}

// The parts of one program, with its weights split into tensors if each side names them.
function modelTiles({ base, head, model }) {
  const [old, now] = [base?.pte, head?.pte];
  if ([old, now].some((pte) => pte && !pte.parts)) return [];
  const tiles = keysOf(old?.parts, now?.parts).map((name) => ({
    name,
    base: countOf(old?.parts, name),
    head: countOf(now?.parts, name),
  }));
  const weights = tiles.find((tile) => tile.name === "weights");
  if (!weights || !model || (old && !model.dtypes[0])) return tiles;
  const tensors = model.tensors.map((tensor) => ({
    name: tensor.name + (tensor.is_copy ? " (a copy)" : ""),
    group: tensor.layer,
    base: old ? (tensor.base?.size ?? 0) : null,
    head: tensor.head?.size ?? 0,
  }));
  return [...tiles.filter((tile) => tile !== weights), ...tensors, restTile("other weights", tensors, weights.base, weights.head)];
}

// The cases that moved most, and the largest. A map says nothing if none moved, or if it is mostly the rest.
function caseTiles(matched, base, head) {
  const most = (read) => [...matched].sort((a, b) => read(b) - read(a)).slice(0, MOST_CASE_TILES);
  const movement = (pair) => Math.abs(pair.head.pte.size - pair.base.pte.size);
  const moved = most(movement).filter(movement);
  if (!moved.length) return [];
  const chosen = new Set([...moved, ...most((pair) => pair.head.pte.size)]);
  const tiles = [...chosen].map((pair) => ({
    name: pair.id.replace(/^.*?::|#0$/g, ""),
    base: pair.base.pte.size,
    head: pair.head.pte.size,
    pair,
  }));
  const rest = restTile(plural(matched.length - tiles.length, "other PTE"), tiles, base.size, head.size);
  return 2 * rest.head > head.size ? [] : [...tiles, rest];
}

// Adds matched pairs only, and splits a pair only if both sides are split, so no part seems to move.
function drawTotalBytes() {
  const matched = pairs.filter((pair) => pair.base?.pte && pair.head?.pte);
  if (!matched.length) {
    byId("bytes").replaceChildren(el("p.muted", "No case has a PTE on both sides."));
    return;
  }
  const sum = (side) => {
    const parts = Object.create(null);
    for (const pair of matched) {
      const { pte } = pair[side];
      const split = pair.base.pte.parts && pair.head.pte.parts ? pte.parts : { [UNSPLIT]: pte.size };
      for (const [part, bytes] of Object.entries(split)) parts[part] = (parts[part] ?? 0) + bytes;
    }
    return { parts, size: matched.reduce((bytes, pair) => bytes + pair[side].pte.size, 0) };
  };
  const [base, head] = [sum("base"), sum("head")];
  const tiles = matched.length === 1 ? modelTiles(matched[0]) : caseTiles(matched, base, head);
  const scope = matched.length === 1 ? ["Of ", el("code", matched[0].id), "."] : `The sum of ${plural(matched.length, "case")} with a PTE on both sides.`;
  const unsplit = UNSPLIT in head.parts && sentence(" Where only a total is known, `drpte run` gives the parts.");
  const shape = byId("bytes").clientWidth > 700 ? 3.5 : 1.5;
  byId("bytes").replaceChildren(el("div", treemap(tiles, shape), bytesPicture(base, head), el("p.muted", scope, unsplit)));
}
