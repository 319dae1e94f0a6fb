// The view of one case.

const SIDES = [
  ["Base", "base"],
  ["Head", "head"],
];
const OUTCOMES = {
  lowered: "lowered, not run",
  no_kernel: "no portable kernel",
  unmeasured: "not measured",
};
const outcomeName = (outcome) => OUTCOMES[outcome] ?? outcome;

function outcomeOf(side) {
  if (!side) return muted("absent");
  return el(`span.outcome-${side.outcome}`, outcomeName(side.outcome));
}

const section = (title, ...content) => el("section", el("h3", title), content);

function bySide(pair, view) {
  const column = ([title, side]) => el("div", el("h4", title), pair[side] ? view(pair[side]) : muted("absent"));
  return el("div.sides", SIDES.map(column));
}

// What qualifies a fact: a caveat of the whole report, and why a side lacks it.
function caveats(pair, fact, reportCaveats) {
  const [base, head] = SIDES.map(([, side]) => pair[side]?.unavailable?.[fact]);
  const missing =
    base === head
      ? [base && `Not measured: ${base}`]
      : [base && `Not measured on base: ${base}`, head && `Not measured on head: ${head}`];
  return [reportCaveats[fact], ...missing].filter(Boolean).map((text) => el("p.caveat", text));
}

function findingItem(finding) {
  const moved = (counts, format) =>
    Object.entries(counts ?? {}).map(([name, by]) => el("span.chip", el("code", name), " ", format(by)));
  const span = (from, to, format) =>
    (from != null || to != null) && el("span.chip", measured(from, format), " → ", measured(to, format));
  const isTime = /^(slower|faster)$/.test(finding.kind);
  const value = finding.kind.startsWith("accuracy") ? decibels : isTime ? (ms) => `${ms} ms` : count;
  return el(
    "li",
    badge(words(finding.kind), finding.severity),
    span(finding.base_bytes, finding.head_bytes, size),
    finding.kind.endsWith("_budget")
      ? el("span.chip", `budget ${size(finding.head_value)}`)
      : finding.kind === "output_changed"
        ? el("span.chip", finding.head_value > -200 ? `${decibels(finding.head_value)} from the base` : "nothing alike")
        : span(finding.base_value, finding.head_value, value),
    moved(finding.ops, (by) => (/^kernels_(grew|shrank)$/.test(finding.kind) ? signed(by, count) : `×${by}`)),
    moved(finding.parts, (by) => signed(by, size)),
    finding.duplicate_bytes ? el("span.chip", "stored twice ", signed(finding.duplicate_bytes, size)) : null,
    finding.model_changed ? el("span.chip", "the model changed") : null,
    finding.detail ? el("p.said", finding.detail) : null,
  );
}

function outcomeView(side) {
  return [
    el("p", outcomeOf(side), side.stage ? ` at ${side.stage}` : null),
    side.reruns ? el("p.muted", `Reruns: ${side.reruns.map(outcomeName).join(", ")}`) : null,
    side.error ? el("pre", side.error) : null,
    side.diagnosis ? diagnosisView(side.diagnosis) : null,
  ];
}

function diagnosisView({ location, runtime_message, traceback, output }) {
  const folded = (title, text) => (text ? el("details", el("summary", title), el("pre", text)) : null);
  return [
    location ? el("p", "At ", el("code", location)) : null,
    runtime_message ? [el("p.muted", "The runtime printed:"), el("pre", runtime_message)] : null,
    folded("Traceback", traceback),
    folded("Output", output),
  ];
}

function numbersTable(pair, facts) {
  const rows = facts.map(([name, read, format]) => {
    const [base, head] = SIDES.map(([, side]) => pair[side] && read(pair[side]));
    return [name, measured(base, format), measured(head, format), signed(difference(base, head), format)];
  });
  return table(["Measure", "Base", "Head", "Change"], rows);
}

// Counts by name, with those that moved first.
function countsTable(pair, title, read) {
  const [base, head] = SIDES.map(([, side]) => pair[side] && read(pair[side]));
  const change = (name) => difference(countOf(base, name), countOf(head, name));
  const names = keysOf(base, head).sort().sort((a, b) => Math.abs(change(b)) - Math.abs(change(a)));
  if (!names.length) {
    const state = (counts) => (counts ? "none" : "not measured");
    const both = !base === !head ? state(base) : `${state(base)} on base, ${state(head)} on head`;
    return el("p.muted", `${title}: ${both}.`);
  }
  const rows = names.map((name) => [
    el("code", name),
    measured(countOf(base, name), count),
    measured(countOf(head, name), count),
    signed(change(name), count),
  ]);
  return table([title, "Base", "Head", "Change"], rows);
}

function partitionsView(side) {
  if (!side.partitions) return muted(total(side.delegated) === 0 ? "Nothing is delegated." : "not measured");
  const chips = (ops) => Object.entries(ops).map(([op, n]) => el("span.chip", el("code", op), ` ×${n}`));
  return el("ol.partitions", side.partitions.map((ops) => el("li", chips(ops))));
}

function fallbacksView(side) {
  if (!side.fallbacks) return muted(total(side.undelegated) === 0 ? "No op fell back." : "not measured");
  const silence = side.unavailable?.reasons ? "The reason was not measured." : "The partitioner gave no reason.";
  const item = (fallback) =>
    el(
      "li",
      el("code", fallback.op),
      ` ×${fallback.count ?? 1}`,
      fallback.reason ? el("p.said", fallback.reason) : el("p.muted", silence),
      fallback.source ? el("pre", fallback.source) : el("p.muted", "No source line was recorded."),
    );
  return el("ul.fallbacks", side.fallbacks.map(item));
}

function caseView(pair, reportCaveats) {
  const notes = (fact) => caveats(pair, fact, reportCaveats);
  const findings = pair.findings.length
    ? el("ul.findings", pair.findings.map(findingItem))
    : el("p.muted", pair.severity === "unmeasured" ? "Not measured on both sides." : "None.");
  return [
    section("Findings", findings),
    section("Outcome", bySide(pair, outcomeView)),
    section("Bytes", bytesPicture(pair.base?.pte, pair.head?.pte), notes("parts")),
    pair.model ? section("Weights", weightsView(pair.model), notes("tensors")) : null,
    pair.model ? section("Signature", signaturesView(pair.model), notes("signature")) : null,
    section("Partitions", bySide(pair, partitionsView), notes("delegation")),
    section("Fallbacks", bySide(pair, fallbacksView), notes("reasons")),
    section(
      "Ops",
      countsTable(pair, "Delegated", (side) => side.delegated),
      countsTable(pair, "Not delegated", (side) => side.undelegated),
    ),
    section(
      "Kernels",
      countsTable(pair, "Delegate calls", (side) => side.pte?.delegate_calls),
      countsTable(pair, "Kernels inside delegates", (side) => side.delegate_kernels),
      countsTable(pair, "Portable kernel calls", (side) => side.pte?.kernel_calls),
      notes("kernels"),
    ),
    section(
      "Memory and accuracy",
      numbersTable(pair, [
        ["Planned memory", (side) => side.pte?.planned_memory, exactBytes],
        ["Multiply-accumulates", (side) => total(side.macs), count],
        ["SNR against the float model", (side) => side.snr_db, decibels],
        ["Largest error", (side) => side.max_error, (error) => String(Number(error.toPrecision(3)))],
      ]),
      notes("accuracy"),
    ),
  ];
}
