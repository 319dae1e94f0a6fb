// The list of cases. Only one page of it is ever in the document, however many there are.

const PAGE_SIZE = 50;
const SEVERITY_RANK = { regressed: 3, unmeasured: 2, changed: 1, clean: 0 };

const data = JSON.parse(byId("data").textContent);
const pairs = data.pairs.map(([id, flow, severity, findings, base, head, model], position) => ({
  id,
  flow,
  severity,
  findings,
  position,
  model,
  base,
  head: head === "same" ? base : head,
}));

const change = (pair, read) => difference(pair.base && read(pair.base), pair.head && read(pair.head));
const sizeChange = (pair) => change(pair, (side) => side.pte?.size);
const SORT_KEYS = {
  id: (pair) => pair.id,
  severity: (pair) => SEVERITY_RANK[pair.severity],
  outcome: (pair) => pair.head?.outcome,
  delegated: (pair) => change(pair, (side) => total(side.delegated)),
  size: (pair) => pair.head?.pte?.size,
  growth: sizeChange,
};
const ASCENDING_FIRST = ["id", "outcome", "delegated"];

const view = { sort: "severity", ascending: false, cause: null, page: 0, shown: [], open: 0 };
const [search, show, flow, dialog] = ["search", "show", "flow", "case"].map(byId);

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

const FILTERS = new Map([
  ["changed", ["Changed or not measured", (pair) => pair.severity !== "clean"]],
  ["all", ["All cases", () => true]],
  ["regressed", ["Regressed", (pair) => pair.severity === "regressed"]],
  ["unmeasured", ["Not measured", (pair) => pair.severity === "unmeasured"]],
  ["failing", ["Failing on head", (pair) => pair.head?.outcome === "failed"]],
]);

function fillFilters() {
  for (const kind of new Set(pairs.flatMap((pair) => pair.findings.map((finding) => finding.kind)))) {
    const has = (pair) => pair.findings.some((finding) => finding.kind === kind);
    FILTERS.set(kind, [`Finding: ${words(kind)}`, has]);
  }
  for (const [value, [title, keep]] of FILTERS) {
    const matches = pairs.filter(keep).length;
    if (matches || value === "all") show.add(new Option(`${title} (${count(matches)})`, value));
  }
  const flows = [...new Set(pairs.map((pair) => pair.flow))].filter(Boolean).sort();
  for (const name of flows) flow.add(new Option(visible(name), name));
  flow.closest("label").hidden = flows.length < 2;
}

function matching(keep) {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const candidates = view.cause === null ? pairs : data.causes[view.cause].map((at) => pairs[at]);
  return candidates.filter(
    (pair) =>
      keep(pair) &&
      (!flow.value || pair.flow === flow.value) &&
      terms.every((term) => searchText(pair).includes(term)),
  );
}

// A case that lacks the fact goes last in both directions: it is neither small nor large.
function sorted(list) {
  const direction = view.ascending ? 1 : -1;
  const order = ([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : direction * ((a > b) - (a < b)));
  return list
    .map((pair) => [SORT_KEYS[view.sort](pair), pair])
    .sort(order)
    .map(([, pair]) => pair);
}

function transition(base, head) {
  return base.textContent === head.textContent ? head : [base, " → ", head];
}

function caseRow(pair, at) {
  const folder = pair.id.includes("::") ? pair.id.slice(0, pair.id.indexOf("::") + 2) : "";
  const open = el("button.case", el("span.muted", folder), pair.id.slice(folder.length));
  open.addEventListener("click", () => openCase(at));
  const delegated = (side) => {
    const [inside, outside] = [total(side?.delegated), total(side?.undelegated)];
    return el("span", inside == null || outside == null ? muted("–") : `${inside}/${inside + outside}`);
  };
  const bytes = pair.head?.pte?.size;
  const cells = [
    open,
    [
      pair.severity === "unmeasured" && badge("not measured", "unmeasured"),
      pair.findings.map((finding) => badge(words(finding.kind), finding.severity)),
    ],
    transition(outcomeOf(pair.base), outcomeOf(pair.head)),
    transition(delegated(pair.base), delegated(pair.head)),
    [bytes == null ? muted("–") : size(bytes), smallBars(pair.base?.pte, pair.head?.pte)],
    signed(sizeChange(pair), size) || muted("–"),
  ];
  return el("tr", cells.map((cell) => el("td", cell)));
}

function drawPage(page) {
  view.page = page;
  const first = page * PAGE_SIZE;
  const rows = view.shown.slice(first, first + PAGE_SIZE);
  byId("rows").replaceChildren(...rows.map((pair, offset) => caseRow(pair, first + offset)));
  byId("count").textContent = rows.length
    ? `${count(first + 1)}–${count(first + rows.length)} of ${plural(view.shown.length, "case")}`
    : "No case matches.";
  byId("pager").hidden = view.shown.length <= PAGE_SIZE;
  byId("previous-page").ariaDisabled = page === 0;
  byId("next-page").ariaDisabled = first + PAGE_SIZE >= view.shown.length;
}

function refresh() {
  view.shown = sorted(matching(FILTERS.get(show.value)[1]));
  const others = search.value.trim() ? matching(() => true).length - view.shown.length : 0;
  byId("widen").hidden = !others;
  byId("widen").textContent = `${count(others)} more among all cases`;
  byId("clear-cause").hidden = view.cause === null;
  for (const button of document.querySelectorAll("[data-sort]")) {
    const direction = view.ascending ? "ascending" : "descending";
    button.parentElement.ariaSort = button.dataset.sort === view.sort ? direction : null;
  }
  drawPage(0);
}

function turnPage(by) {
  const page = view.page + by;
  if (page >= 0 && page * PAGE_SIZE < view.shown.length) drawPage(page);
}

function openCase(at) {
  const pair = view.shown[at];
  if (!pair) return;
  view.open = at;
  byId("case-title").textContent = visible(pair.id);
  byId("case-body").replaceChildren(...caseView(pair, data.caveats));
  byId("previous-case").ariaDisabled = at === 0;
  byId("next-case").ariaDisabled = at === view.shown.length - 1;
  if (!dialog.open) dialog.showModal();
  byId("case-body").scrollTop = 0;
}

// Puts the keyboard on the row of the case that was seen last, which may be on another page.
function returnToList() {
  drawPage(Math.floor(view.open / PAGE_SIZE));
  byId("rows").rows[view.open % PAGE_SIZE]?.querySelector("button").focus();
}

function showCause(button) {
  view.cause = Number(button.dataset.cause);
  [search.value, show.value, flow.value] = ["", "all", ""];
  byId("clear-cause").textContent = `Cause ${view.cause + 1} only ✕`;
  refresh();
  byId("cases").focus({ preventScroll: true });
  byId("cases").scrollIntoView();
}

function sortBy(button) {
  const key = button.dataset.sort;
  view.ascending = key === view.sort ? !view.ascending : ASCENDING_FIRST.includes(key);
  view.sort = key;
  refresh();
}

function onClick(selector, act) {
  document.addEventListener("click", (event) => {
    const button = event.target.closest(selector);
    if (button) act(button);
  });
}

function widen(loosen) {
  loosen();
  refresh();
  search.focus();
}

onClick("[data-cause]", showCause);
onClick("[data-sort]", sortBy);
onClick("#widen", () => widen(() => (show.value = "all")));
onClick("#clear-cause", () => widen(() => (view.cause = null)));
onClick("#previous-page", () => turnPage(-1));
onClick("#next-page", () => turnPage(1));
onClick("#previous-case", () => openCase(view.open - 1));
onClick("#next-case", () => openCase(view.open + 1));
onClick("#close-case", () => dialog.close());
for (const control of [search, show, flow]) control.addEventListener("input", refresh);
dialog.addEventListener("close", returnToList);
dialog.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.altKey && !event.metaKey && !event.shiftKey) openCase(view.open + step);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || dialog.open) return;
  event.preventDefault();
  search.focus();
});

drawTotalBytes(pairs);
fillFilters();
refresh();
