// The ranges of commits on which cases were broken, or had no result.

const RANGES_IN_VIEW = 4;
const NAMES_IN_VIEW = 3;

// A range with no case is about a whole run, so it belongs to every flow.
function brokenIn(flow, id) {
  const isWanted = (name) => (id ? name[1] === id : [data.allFlows, name[0]].includes(flow));
  return summary.broken.flatMap((range) => {
    const cases = range.cases.filter(isWanted);
    return cases.length || !(id || range.cases.length) ? [{ ...range, cases }] : [];
  });
}

function rangeItem(range, isOfOneCase) {
  const { first, end, cases } = range;
  const length = commits[(end ?? commits.length) - 1].number - commits[first].number + 1;
  const names = (some) => el("p", some.map(([, id], at) => [at > 0 && ", ", toCase(id)]));
  const ending = end == null ? null : data.endings[range.ending].replace(/^./, (letter) => letter.toUpperCase());
  return el(
    "li",
    el("p", end == null ? badge("still broken", "regressed") : badge(plural(length, "commit"), "unmeasured"), sentence(range.reason)),
    !isOfOneCase && cases.length > 0 && folded(cases, NAMES_IN_VIEW, names),
    el("dl.terms", el("dt", "Since"), el("dd", blamed(first, range.suspects)), ending && [el("dt", ending), el("dd", blamed(end, range.menders))]),
  );
}

function drawBroken(ranges, isOfOneCase) {
  const list = (some) => el("ul.ranges", some.map((range) => rangeItem(range, isOfOneCase)));
  // A long record has thousands, so the rest are drawn when they are asked for.
  const rest = ranges.slice(RANGES_IN_VIEW);
  const fold = el("details", el("summary", `${count(rest.length)} more`));
  fold.addEventListener("toggle", () => fold.append(list(rest)), { once: true });
  byId("broken").hidden = !ranges.length;
  byId("broken").replaceChildren(el("h2", `Broken (${count(ranges.length)})`), el("div", list(ranges.slice(0, RANGES_IN_VIEW)), rest.length > 0 && fold));
}
