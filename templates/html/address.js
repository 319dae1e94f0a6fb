// The view lives in the address's fragment, so that it can be sent, reloaded and gone back to.

const DEFAULT_VIEW = {
  show: pairs.some((pair) => pair.severity !== "clean") ? "changed" : "all",
  cause: "",
  flow: "",
  search: "",
  sort: "severity-down",
  page: "1",
  case: "",
  binary: "",
};

function viewAt(fragment) {
  const given = new URLSearchParams(fragment.slice(1));
  return Object.fromEntries(Object.entries(DEFAULT_VIEW).map(([name, usual]) => [name, given.get(name) ?? usual]));
}

function fragmentOf(view) {
  const unusual = Object.entries(view).filter(([name, value]) => value !== DEFAULT_VIEW[name]);
  return `#${new URLSearchParams(unusual)}`;
}

let isReturning = false; // true until the browser has taken the step back that closes a case

// Steps of one `series`, such as the keystrokes of a search, take one place in the history.
function record(view, series = null) {
  const fragment = fragmentOf(view);
  if (isReturning || fragment === (location.hash || "#")) return;
  history[series && history.state === series ? "replaceState" : "pushState"](series, "", fragment);
}

const rewrite = (view) => isReturning || history.replaceState(history.state, "", fragmentOf(view));

function caseLink(tag, pair, view, ...children) {
  const link = el(tag, children);
  link.href = fragmentOf({ ...view, case: pair.key });
  return link;
}
