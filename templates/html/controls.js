// Clicks and keys. Each changes the view through `go`, so the address always names what is shown.

const keyboardPlaces = new Map(); // by fragment: the element or the row that had the focus when the view was left

function notePlace() {
  const row = rowLinks().indexOf(document.activeElement);
  keyboardPlaces.set(fragmentOf(view), row < 0 ? document.activeElement : row);
}

// An open case has one place in the history, which it gives up when it is closed. So Back never reopens it.
function go(changes, series) {
  const isNewList = LIST_FIELDS.some((name) => name in changes && changes[name] !== view[name]);
  const wasOpen = view.case;
  notePlace();
  draw({ ...view, ...(isNewList && { page: "1" }), ...changes });
  if (!wasOpen) return record(view, series);
  if (view.case || history.state !== "case") return rewrite(view);
  isReturning = true;
  history.back();
}

function followHistory() {
  if (isReturning) {
    isReturning = false;
    return rewrite(view);
  }
  notePlace();
  draw(viewAt(location.hash));
  const place = keyboardPlaces.get(fragmentOf(view));
  if (view.case || place === undefined) return;
  if (place instanceof Element) place.focus({ preventScroll: true });
  else focusRow(place, false);
}

function showList() {
  byId("cases").scrollIntoView();
  focusRow(0, false);
}

// Brings into sight what a link names.
function reveal() {
  if (view.binary) binaryFolds.get(view.binary).scrollIntoView();
  else if (!view.case) showList();
}

function turnPage(by) {
  const page = Number(view.page) + by;
  if (page < 1 || page > pageCount()) return;
  go({ page: String(page) });
  showList();
}

function stepCase(by) {
  const at = openAt() + by;
  if (openAt() >= 0 && shown[at]) go({ case: shown[at].key, page: pageOf(at) });
}

const closeCase = () => go({ case: "", ...(openAt() >= 0 && { page: pageOf(openAt()) }) });

function moveInList(by) {
  const at = firstOnPage() + rowLinks().indexOf(document.activeElement) + by;
  if (at < 0) return byId("search").focus();
  if (at >= shown.length) return;
  go({ page: pageOf(at) });
  focusRow(at - firstOnPage());
}

function sortBy(key) {
  const usual = `${key}-${SORTS[key].first}`;
  go({ sort: view.sort === usual ? `${key}-${opposite(SORTS[key].first)}` : usual });
}

function followLink(link, event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return; // another tab or window
  event.preventDefault();
  const wanted = viewAt(link.hash);
  cameFromList = link.matches(".case");
  if (wanted.case) return go({ case: wanted.case }, "case");
  go(wanted);
  reveal();
}

async function copy(button) {
  const command = button.nextElementSibling;
  getSelection().selectAllChildren(command);
  // A frame or a plain http page has no clipboard. The text is selected, for the reader to copy.
  const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected";
}

function widen(changes) {
  go(changes);
  byId("search").focus();
}

const CLICKS = {
  "a[href^='#']": followLink,
  "[data-sort]": (button) => sortBy(button.dataset.sort),
  "[data-turn]": (button) => turnPage(Number(button.dataset.turn)),
  "[data-copy]": copy,
  "#skip": showList,
  "#widen": () => widen({ show: "all", cause: "", flow: "" }),
  "#clear-cause": () => widen({ cause: "" }),
  "#previous-case": () => stepCase(-1),
  "#next-case": () => stepCase(1),
  "#close-case": closeCase,
};

function actionOfKey({ key, target }) {
  if (dialog.open) return { ArrowLeft: () => stepCase(-1), ArrowRight: () => stepCase(1), Escape: closeCase }[key];
  if (target === byId("search")) return { ArrowDown: () => focusRow(0), Enter: () => rowLinks()[0]?.click() }[key];
  if (key === "/") return () => byId("search").focus();
  if (!target.matches(".case")) return null;
  return {
    ArrowUp: () => moveInList(-1),
    ArrowDown: () => moveInList(1),
    ArrowLeft: () => turnPage(-1),
    ArrowRight: () => turnPage(1),
  }[key];
}

document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(CLICKS)) {
    const target = event.target.closest(selector);
    if (target) return act(target, event);
  }
});
document.addEventListener("keydown", (event) => {
  // Some keyboards need Shift for "/". With an arrow, it selects text.
  const isPlain = !(event.altKey || event.metaKey || event.ctrlKey || event.isComposing || (event.shiftKey && event.key !== "/"));
  const act = isPlain && actionOfKey(event);
  if (!act) return;
  event.preventDefault();
  act();
});
for (const name of MENUS) byId(name).addEventListener("input", () => go({ [name]: byId(name).value }));
byId("search").addEventListener("input", () => go({ search: byId("search").value }, "typing"));
// A phone's back gesture closes the dialog without a key or a click.
dialog.addEventListener("close", () => view.case && !dialog.open && closeCase());
addEventListener("popstate", followHistory);

drawTotalBytes();
drawBinaries();
fillMenus();
draw(viewAt(location.hash));
if (location.hash) reveal();
