// Chooses and orders the cases of a view.

const SEVERITY_RANK = { regressed: 3, unmeasured: 2, changed: 1, clean: 0 };

const change = (pair, read) => difference(pair.base && read(pair.base), pair.head && read(pair.head));
const sizeChange = (pair) => change(pair, (side) => side.pte?.size);
const sizeShare = (pair) => (sizeChange(pair) == null || !pair.base.pte.size ? null : sizeChange(pair) / pair.base.pte.size);

// `first` is the direction that a column's first click gives. An order leaves no case out, so its name promises no sign.
const SORTS = {
  severity: { read: (pair) => SEVERITY_RANK[pair.severity], first: "down", down: "Worst first", up: "Worst last" },
  percent: { read: sizeShare, first: "down", down: "Change in percent, high to low", up: "Change in percent, low to high" },
  growth: { read: sizeChange, first: "down", down: "Change in bytes, high to low", up: "Change in bytes, low to high" },
  size: { read: (pair) => pair.head?.pte?.size, first: "down", down: "Largest PTE", up: "Smallest PTE" },
  delegated: {
    read: (pair) => change(pair, (side) => total(side.delegated)),
    first: "up",
    up: "Change in delegation, low to high",
    down: "Change in delegation, high to low",
  },
  outcome: { read: (pair) => pair.head?.outcome, first: "up", up: "Outcome, A to Z", down: "Outcome, Z to A" },
  name: { read: (pair) => pair.id, first: "up", up: "Name, A to Z", down: "Name, Z to A" },
};

const pairsAt = (positions) => positions.map((at) => pairs[at]);
const withSeverity = (...severities) => pairs.filter((pair) => severities.includes(pair.severity));
const counting = (key, title, cases) => [key, { title: `${title} (${count(cases.length)})`, cases }];
const FILTERS = new Map(
  [
    counting("changed", "Changed or not compared", withSeverity("regressed", "unmeasured", "changed")),
    counting("all", "All cases", pairs),
    counting("regressed", "Regressed", withSeverity("regressed")),
    counting("unmeasured", "Not compared", withSeverity("unmeasured")),
    counting("failing", "Failing on head", pairsAt(data.failing)),
    ...data.filters.map(([key, title, positions, about]) => [key, { title, about, cases: pairsAt(positions) }]),
  ].filter(([key, { cases }]) => cases.length || key === "all"),
);

function searchText(pair) {
  const sideText = (side) => [
    outcomeName(side.outcome),
    side.error,
    side.diagnosis?.location,
    side.diagnosis?.runtime_message,
    keysOf(side.delegated, side.undelegated, side.delegate_kernels, side.pte?.kernel_calls),
    side.fallbacks?.map((fallback) => [fallback.op, fallback.reason, fallback.source]),
  ];
  pair.text ??= [
    pair.id,
    pair.flow,
    pair.findings.map((finding) => [finding.kind, words(finding.kind), finding.detail]),
    [pair.base, pair.head].filter(Boolean).map(sideText),
  ]
    .flat(Infinity)
    .join("\n")
    .toLowerCase();
  return pair.text;
}

function matching({ show, cause, flow, search }) {
  const terms = search.toLowerCase().split(/\s+/).filter(Boolean);
  const ofCause = cause ? new Set(data.causes[cause - 1]) : null;
  return FILTERS.get(show).cases.filter(
    (pair) =>
      (!ofCause || ofCause.has(pair.position)) &&
      (!flow || pair.flow === flow) &&
      terms.every((term) => searchText(pair).includes(term)),
  );
}

// A case that lacks the fact goes last in both directions: it is neither small nor large.
// Equals follow their causes, and within a cause the steepest change in size comes first.
function sorted(list, sort) {
  const [key, direction] = sort.split("-");
  const sign = direction === "up" ? 1 : -1;
  const order = (a, b) => (a == null || b == null ? (a == null) - (b == null) : sign * ((a > b) - (a < b)));
  return list
    .map((pair) => [SORTS[key].read(pair), pair.causeRank ?? data.causes.length, Math.abs(sizeShare(pair)), pair])
    .sort((a, b) => order(a[0], b[0]) || a[1] - b[1] || b[2] - a[2])
    .map((entry) => entry[3]);
}
