// The commits and the cases. A place is an index of `commits`.

const summary = await unpack(data.summary);
const commits = summary.commits.map(([sha, day, subject, number, environment]) => ({ sha, day, subject, number, environment }));
const FIELDS = ["outcome", "size", "delegated", "portable"];

const shortName = (id) => id.replace(/#0$/, "").replace(/^.*?::/, "");

const readingsOf = async (position) => (await unpack(data.packs[Math.floor(position / data.packLength)]))[position % data.packLength];

// The same shape as a flow's trends, with null where the case has no figure.
function trendsOfCase([flow, id], readings) {
  const trends = {};
  for (const metric of data.metrics.filter((each) => !each.counts_cases && (each.name === "binary_size") === (flow === data.binaries))) {
    const points = [[0, null]];
    const steps = [];
    let known = null;
    for (const [place, reading] of readings) {
      const [value, [since, previous]] = [reading?.[FIELDS.indexOf(metric.field)] ?? null, points.at(-1)];
      if (value === previous) continue;
      if (value != null && known != null && value !== known) {
        const lastSeen = commits[(previous == null ? since : place) - 1];
        steps.push({ place, case: id, before: known, after: value, change: value - known, cases: 1, commits: commits[place].number - lastSeen.number });
      }
      if (place === 0) points.pop();
      points.push([place, value]);
      known = value ?? known;
    }
    steps.sort((a, b) => Math.abs(b.change) - Math.abs(a.change) || b.place - a.place);
    const suspects = Object.fromEntries(steps.map((step) => [step.place, step.commits]));
    if (known != null) trends[metric.name] = { cases: 1, points, suspects, steps: steps.slice(0, data.mostSteps) };
  }
  return trends;
}

function toCommit(tag, place, ...children) {
  const element = el(`${data.commitUrl ? "a" : "span"}${tag}`, children);
  if (data.commitUrl) Object.assign(element, { href: data.commitUrl + commits[place].sha, rel: "noreferrer" });
  return element;
}

const commitWords = (place) => [toCommit("", place, el("code", commits[place].sha.slice(0, 10))), " ", commits[place].subject];

// Every view names a commit in these words, so that none is surer than another.
function blamed(place, suspects) {
  const here = commits[place];
  const before = commits.find((each) => each.number >= here.number - suspects);
  return [
    commitWords(place),
    suspects === 0 && el("span.caution", " Or earlier: the record starts here."),
    suspects > 1 && el("span.caution", ` One of the ${count(suspects)} commits up to this.`),
    before.environment !== here.environment && el("span.caution", ` The environment moved to ${here.environment}.`),
  ];
}

// A link keeps the flow that is chosen.
function linkTo(view, ...children) {
  const flow = byId("flow").value;
  return Object.assign(el("a", children), { href: `#${new URLSearchParams({ ...(flow !== data.allFlows && { flow }), ...view })}` });
}

const toCase = (id) => Object.assign(linkTo({ case: id }, el("code", shortName(id))), { title: visible(id) });
