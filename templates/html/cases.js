// Draws the view that the address names. Only one page of cases is ever in the document.

const PAGE_SIZE = 50;
const MENUS = ["show", "flow", "sort"];
const LIST_FIELDS = [...MENUS, "cause", "search"];

const dialog = byId("case");
let view = {};
let shown = [];
let cameFromList = true; // false if a tile opened the case, so that closing it does not scroll away

function fillMenus() {
  for (const [value, { title }] of FILTERS) byId("show").add(new Option(title, value));
  for (const [key, sort] of Object.entries(SORTS)) {
    for (const way of [sort.first, opposite(sort.first)]) byId("sort").add(new Option(sort[way], `${key}-${way}`));
  }
  const flows = [...new Set(pairs.map((pair) => pair.flow))].filter(Boolean).sort();
  for (const name of flows) byId("flow").add(new Option(visible(name), name));
  byId("flow").closest("label").hidden = flows.length < 2;
}

const opposite = (direction) => (direction === "up" ? "down" : "up");

// A link can be mistyped, or be to another report. Gives the fields that this one cannot show.
function unknownFields(wanted) {
  const isKnown = {
    cause: (value) => /^\d+$/.test(value) && value - 1 in data.causes,
    case: (value) => pairByKey.has(value),
    binary: (value) => binaryFolds.has(value),
  };
  for (const menu of MENUS) isKnown[menu] = (value) => [...byId(menu).options].some((option) => option.value === value);
  return Object.keys(isKnown).filter((name) => wanted[name] !== DEFAULT_VIEW[name] && !isKnown[name](wanted[name]));
}

function transition(base, head) {
  return base.textContent === head.textContent ? head : [base, " → ", head];
}

function caseRow(pair) {
  const folder = pair.id.includes("::") ? pair.id.slice(0, pair.id.indexOf("::") + 2) : "";
  const name = pair.id.slice(folder.length).split(/(?=\[)/).map((piece) => [el("wbr"), piece]);
  const link = caseLink("a.case", pair, view, el("span.muted", folder), name);
  link.tabIndex = -1;
  const delegated = (side) => {
    const [inside, outside] = [total(side?.delegated), total(side?.undelegated)];
    return el("span", inside == null || outside == null ? "–" : `${inside}/${inside + outside}`);
  };
  const hasOps = pair.base?.delegated || pair.head?.delegated;
  const [base, head] = [pair.base?.pte, pair.head?.pte];
  const cells = [
    link,
    [
      pair.severity === "unmeasured" && badge("not compared", "unmeasured"),
      pair.findings.map((finding) => badge(words(finding.kind), finding.severity)),
    ],
    transition(outcomeOf(pair.base), outcomeOf(pair.head)),
    hasOps && transition(delegated(pair.base), delegated(pair.head)),
    head && [size(head.size), smallBars(base, head)],
    signed(sizeChange(pair), size) || null,
    sizeChange(pair) ? el("b", percentChange(base.size, head.size)) : null,
  ];
  return el("tr", cells.map((cell) => el("td", cell)));
}

const pageCount = () => Math.max(1, Math.ceil(shown.length / PAGE_SIZE));
const firstOnPage = () => (view.page - 1) * PAGE_SIZE;
const pageOf = (at) => String(Math.floor(at / PAGE_SIZE) + 1);
const rowLinks = () => [...byId("rows").querySelectorAll(".case")];

function drawPage() {
  const first = firstOnPage();
  const rows = shown.slice(first, first + PAGE_SIZE);
  byId("rows").replaceChildren(...rows.map(caseRow));
  if (rows.length) rowLinks()[0].tabIndex = 0;
  byId("count").textContent = rows.length
    ? `${count(first + 1)}–${count(first + rows.length)} of ${plural(shown.length, "case")}`
    : "No case matches.";
  for (const button of document.querySelectorAll("[data-turn]")) {
    const page = Number(view.page) + Number(button.dataset.turn);
    button.ariaDisabled = page < 1 || page > pageCount();
    button.parentElement.hidden = pageCount() === 1;
  }
}

function drawControls() {
  for (const name of [...MENUS, "search"]) if (byId(name).value !== view[name]) byId(name).value = view[name];
  byId("about-set").textContent = FILTERS.get(view.show).about ?? "";
  const everywhere = { ...DEFAULT_VIEW, show: "all", search: view.search };
  const hidden = view.search.trim() ? matching(everywhere).length - shown.length : 0;
  byId("widen").hidden = !hidden;
  byId("widen").textContent = `${count(hidden)} more among all cases`;
  const title = document.querySelectorAll(".causes > li > b")[view.cause - 1]?.textContent;
  byId("clear-cause").hidden = !view.cause;
  byId("clear-cause").textContent = `✕ Only cause ${view.cause}: ${title}`;
  const [key, direction] = view.sort.split("-");
  for (const button of document.querySelectorAll("[data-sort]")) {
    button.parentElement.ariaSort = button.dataset.sort !== key ? null : direction === "up" ? "ascending" : "descending";
  }
}

// Where the open case is in the list, or -1.
const openAt = () => shown.indexOf(pairByKey.get(view.case));

function drawCase() {
  const pair = pairByKey.get(view.case);
  if (!pair) return dialog.close();
  byId("case-title").textContent = visible(pair.id);
  byId("case-body").replaceChildren(el("div", caseView(pair)));
  byId("previous-case").ariaDisabled = openAt() <= 0;
  byId("next-case").ariaDisabled = openAt() < 0 || openAt() === shown.length - 1;
  if (!dialog.open) {
    dialog.showModal();
    byId("case-body").focus(); // so that the arrows scroll it
  }
  byId("case-body").scrollTop = 0;
}

// Redraws only what differs from the last view, so that the rest keeps its focus.
function draw(wanted) {
  const [before, unknown] = [view, unknownFields(wanted)];
  view = { ...wanted, ...Object.fromEntries(unknown.map((name) => [name, DEFAULT_VIEW[name]])) };
  const lacking = unknown.map((name) => `${name} “${visible(wanted[name])}”`).join(" and no ");
  byId("unknown").textContent = `This report has no ${lacking}.`;
  byId("unknown").hidden = !unknown.length;
  const isNewList = LIST_FIELDS.some((name) => view[name] !== before[name]);
  if (isNewList) shown = sorted(matching(view), view.sort);
  view.page = String(Math.min(Math.max(1, parseInt(view.page, 10) || 1), pageCount()));
  if (isNewList) drawControls();
  if (isNewList || view.page !== before.page || view.binary !== before.binary) drawPage();
  if (view.case !== before.case) drawCase();
  if (view.binary && view.binary !== before.binary) openBinary(view.binary);
  if (before.case && !view.case) focusRow(shown.indexOf(pairByKey.get(before.case)) - firstOnPage(), cameFromList);
}

// The list is one tab stop, and the arrows move it.
function focusRow(at, scrolls = true) {
  const links = rowLinks();
  if (!links[at]) return;
  links.forEach((link, index) => (link.tabIndex = index === at ? 0 : -1));
  links[at].focus({ preventScroll: !scrolls });
}
