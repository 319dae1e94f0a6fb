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
function caveats(pair, fact) {
  const [base, head] = SIDES.map(([, side]) => pair[side]?.unavailable?.[fact]);
  const missing =
    base === head
      ? [base && `Not measured: ${base}`]
      : [base && `Not measured on base: ${base}`, head && `Not measured on head: ${head}`];
  return [data.caveats[fact] && sentence(data.caveats[fact]), ...missing].filter(Boolean).map((text) => el("p.caveat", text));
}

// Why each op fell back is what a reader came for, so it is not left to the sections far below.
function reasonsForLoss(finding, head) {
  const ops = finding.kind === "delegation_lost" ? keysOf(finding.ops) : [];
  const items = ops.flatMap((op) => distinctReasons(fallbacksOf(head, op)));
  const item = (fallback) => el("div.fallback", ops.length > 1 && el("code", fallback.op), reasonOf(head, fallback));
  return folded(items, 3, (some) => some.map(item));
}

function findingItem(finding, pair) {
  const moved = (counts, format) =>
    Object.entries(counts ?? {}).map(([name, by]) => el("span.chip", el("code", name), " ", format(by)));
  const span = (from, to, format) =>
    (from != null || to != null) && el("span.chip", measured(from, format), " → ", measured(to, format));
  const isTime = /^(slower|faster)$/.test(finding.kind);
  const value = finding.kind.startsWith("accuracy") ? accuracy : isTime ? (ms) => `${ms} ms` : count;
  return el(
    "li",
    badge(words(finding.kind), finding.severity),
    span(finding.base_bytes, finding.head_bytes, size),
    finding.base_bytes && finding.head_bytes ? el("span.chip", percentChange(finding.base_bytes, finding.head_bytes)) : null,
    finding.kind.endsWith("_budget")
      ? el("span.chip", `budget ${size(finding.head_value)}`)
      : finding.kind === "output_changed"
        ? el("span.chip", finding.head_value > -200 ? `${decibels(finding.head_value)} from the base` : "nothing alike")
        : span(finding.base_value, finding.head_value, value),
    moved(finding.ops, (by) => (/^kernels_(grew|shrank)$/.test(finding.kind) ? signed(by, count) : `×${by}`)),
    moved(finding.parts, (by) => signed(by, size)),
    finding.duplicate_bytes ? el("span.chip", "stored twice ", signed(finding.duplicate_bytes, size)) : null,
    finding.methods?.map((method) => el("span.chip", "in ", el("code", method))),
    finding.detail ? el("p.said", sentence(finding.detail)) : null,
    reasonsForLoss(finding, pair.head),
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

// A Run stores this ratio where the outputs are equal. It is no figure, so nothing is subtracted from it.
const EXACT_DB = 200;
const accuracy = (db) => (db >= EXACT_DB ? "exact" : decibels(db));
const accuracyChange = (base, head) => (base !== head && Math.max(base, head) >= EXACT_DB ? null : difference(base, head));

function numbersTable(pair, facts) {
  const rows = facts.map(([name, read, format, change]) => {
    const [base, head] = SIDES.map(([, side]) => pair[side] && read(pair[side]));
    return [name, measured(base, format), measured(head, format), signed((change ?? difference)(base, head), format)];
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

function bytesView(pair) {
  if (!pair.base?.pte && !pair.head?.pte) return el("p.muted", "Not measured on either side.");
  return [treemap(modelTiles(pair), wideShape()), bytesPicture(pair.base?.pte, pair.head?.pte)];
}

function commandLine(command) {
  const button = el("button", "Copy");
  button.dataset.copy = "";
  return el("div.command", muted("Reproduce"), button, el("pre", command));
}

function caseView(pair) {
  const notes = (fact) => caveats(pair, fact);
  const findings = pair.findings.length
    ? el("ul.findings", pair.findings.map((finding) => findingItem(finding, pair)))
    : el("p.muted", pair.severity === "unmeasured" ? "One side has no result, so nothing was compared." : "None.");
  return [
    section(
      "Findings",
      findings,
      pair.findings.some((finding) => finding.model_changed) && el("p.muted", "The model itself changed."),
      pair.command && commandLine(pair.command),
      data.source && el("p.caveat", sentence(data.source)),
    ),
    pair.source ? section("Generated model", el("pre", pair.source)) : null,
    section("Outcome", bySide(pair, outcomeView)),
    loweredGraphSection(pair),
    section("Bytes", bytesView(pair), notes("parts")),
    graphSections(pair, notes),
    pair.model ? section("Weights", weightsView(pair.model), notes("tensors")) : null,
    pair.model ? section("Signature", signaturesView(pair.model), notes("signature")) : null,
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
        ["Planned memory", (side) => side.pte?.planned_memory, roundBytes],
        ["Multiply-accumulates", (side) => total(side.macs), count],
        ["SNR against the float model", (side) => side.snr_db, accuracy, accuracyChange],
        ["Largest error", (side) => side.max_error, (error) => String(Number(error.toPrecision(3)))],
      ]),
      pair.footprint ? el("p", `Peak memory: ${pair.footprint[0]}. Load: ${pair.footprint[1]}.`) : null,
      notes("accuracy"),
    ),
  ];
}
