// Draws base and head bytes as stacked bars on one scale.

const UNSPLIT = "not split";
const PART_ORDER = ["program", "delegate", "weights", "constants", "padding"];
const DELEGATE_SHADES = 3;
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

function bytesPicture(base, head) {
  const scale = scaleOf(base, head);
  const line = (side, pte) => [muted(side), bar(pte, scale), el("span", measured(pte?.size, size))];
  const row = (name, from, to) => [
    name,
    measured(from, exactBytes),
    measured(to, exactBytes),
    signed(difference(from, to), exactBytes),
  ];
  const rows = inPartOrder(keysOf(base?.parts, head?.parts)).map((part) =>
    row(
      el("span.legend", el(`span.swatch.${partClass(part)}`), part.replace(/^delegate:/, "delegate: ")),
      countOf(base?.parts, part),
      countOf(head?.parts, part),
    ),
  );
  rows.push(row(el("b", "total"), base?.size, head?.size));
  if (base?.duplicate_bytes || head?.duplicate_bytes) {
    rows.push(row("of which stored twice", base?.duplicate_bytes, head?.duplicate_bytes));
  }
  return [
    el("div.bars", line("Base", base), line("Head", head)),
    table(["Part", "Base", "Head", "Change"], rows),
  ];
}

// Adds matched pairs only, and splits a pair only if both sides are split, so no part seems to move.
function drawTotalBytes(pairs) {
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
  const scope = `The sum of ${plural(matched.length, "case")} with a PTE on both sides.`;
  byId("bytes").replaceChildren(...bytesPicture(sum("base"), sum("head")), el("p.muted", scope));
}
