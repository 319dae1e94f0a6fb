// The partitions in the order that they run, and what falls back between them.

const OPEN_STRETCHES = 16;

const opChips = (ops) => Object.entries(ops).map(([op, n]) => el("span.chip", el("code", op), ` ×${n}`));
const isPartition = ([backend]) => backend !== null;
const fallbacksOf = (side, op) => (side.fallbacks ?? []).filter((fallback) => fallback.op === op);
const distinctReasons = (fallbacks) => [...new Map(fallbacks.map((fallback) => [fallback.reason, fallback])).values()];

function reasonOf(side, fallback) {
  if (fallback.reason) return el("p.said", fallback.reason);
  return el("p.muted", side.unavailable?.reasons ? "The reason was not measured." : "The partitioner gave no reason.");
}

// A Run does not say which call of an op had which reason, so a line is shown only if it is sure.
// An op is explained where it first runs.
function fallbackInOrder(side, op, calls, lost, explained) {
  const fallbacks = explained.has(op) ? [] : fallbacksOf(side, op);
  explained.add(op);
  const reasons = distinctReasons(fallbacks);
  return el(
    "div.fallback",
    el("code", op),
    ` ×${calls} `,
    lost.has(op) && badge("fell back", "regressed"),
    reasons.length > 1 && el("p.muted", "For one of these reasons:"),
    reasons.map((fallback) => reasonOf(side, fallback)),
    fallbacks.length === 1 && fallbacks[0].source && el("pre", fallbacks[0].source),
  );
}

function stretchTone([backend, ops], lost) {
  if (backend !== null) return "partition";
  return Object.keys(ops).some((op) => lost.has(op)) ? "lost" : "portable";
}

function orderView(side, lost) {
  let number = 0;
  const explained = new Set();
  const items = side.stretches.map((stretch) => {
    const [backend, ops] = stretch;
    const content = isPartition(stretch)
      ? [el("h5", `Partition ${++number} · ${backend}`), total(ops) ? opChips(ops) : muted("Its ops were not recorded.")]
      : [
          el("h5", Object.keys(ops).some((op) => countOf(side.undelegated, op)) ? "Not delegated" : "Kernels"),
          Object.entries(ops).map(([op, calls]) => fallbackInOrder(side, op, calls, lost, explained)),
        ];
    return el(`li.${stretchTone(stretch, lost)}`, content);
  });
  const strip = side.stretches.map((stretch) => {
    const piece = el(`span.${stretchTone(stretch, lost)}`);
    piece.style.flexGrow = total(stretch[1]) || 1;
    return piece;
  });
  const calls = sumOf(side.stretches, (stretch) => (isPartition(stretch) ? 0 : total(stretch[1])));
  return [
    el("div.strip", strip),
    el("p.muted", `${plural(number, "partition")} and ${plural(calls, "kernel call")}, in the order that they run.`),
    folded(items, OPEN_STRETCHES, (some) => el("ol.order", some)),
  ];
}

function partitionsView(side, lost) {
  const unordered = side.partitions && el("ol.partitions", side.partitions.map((ops) => el("li", opChips(ops))));
  if (!side.stretches.length) {
    const mayHaveFallbacks = total(side.undelegated) !== 0;
    if (unordered) return [mayHaveFallbacks && el("p.muted", "Their order among the fallbacks was not recorded."), unordered];
    return muted(total(side.delegated) === 0 ? "Nothing is delegated." : "not measured");
  }
  const hasOthers = (side.partitions?.length ?? 0) > side.stretches.filter(isPartition).length;
  return [orderView(side, lost), hasOthers && el("details", el("summary", "The partitions of all methods"), unordered)];
}

function fallbacksView(side) {
  if (!side.fallbacks) return muted(total(side.undelegated) === 0 ? "No op fell back." : "not measured");
  const item = (fallback) =>
    el(
      "li",
      el("code", fallback.op),
      ` ×${fallback.count ?? 1}`,
      reasonOf(side, fallback),
      fallback.source ? el("pre", fallback.source) : el("p.muted", "No source line was recorded."),
    );
  return el("ul.fallbacks", side.fallbacks.map(item));
}

// Whether the order leaves out a fallback, or the line that it came from.
function hasMoreFallbacks(side) {
  if (!side?.stretches.length) return Boolean(side);
  const inOrder = new Set(side.stretches.flatMap((stretch) => (isPartition(stretch) ? [] : Object.keys(stretch[1]))));
  return (side.fallbacks ?? []).some(({ op }) => !inOrder.has(op) || fallbacksOf(side, op).length > 1);
}

function graphSections(pair, notes) {
  const lost = new Set(keysOf(...pair.findings.filter(({ kind }) => kind === "delegation_lost").map(({ ops }) => ops)));
  const oneMethod = "The order is that of `forward`, or else of the first method by name.";
  const needsList = hasMoreFallbacks(pair.base) || hasMoreFallbacks(pair.head);
  return [
    section(
      "Partitions",
      bySide(pair, (side) => partitionsView(side, side === pair.head ? lost : new Set())),
      pair.model?.has_many_methods && pair.head.stretches.length > 0 && el("p.caveat", sentence(oneMethod)),
      notes("delegation"),
      notes("handles"),
      !needsList && notes("reasons"),
    ),
    needsList && section("Fallbacks", bySide(pair, fallbacksView), notes("reasons")),
  ];
}
