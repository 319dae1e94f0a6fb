// The commits and the cases. A place is an index of `commits`.

const summary = await unpack(data.summary);
const commits = summary.commits.map(([sha, day, subject, number, environment, trouble]) => ({ sha, day, subject, number, environment, trouble }));
const FIELDS = ["outcome", "size", "delegated", "portable"];

const shortName = (id) => id.replace(/#0$/, "").replace(/^.*?::/, "");

function valueIn(reading, metric) {
  if (!reading || reading[0] === "unmeasured") return null;
  return metric.counts_cases ? Number(reading[0] === metric.field) : (reading[FIELDS.indexOf(metric.field)] ?? null);
}

// The same shape as a flow's trends, with null where the case has no figure.
async function trendsOfCase(position) {
  const [flow, id] = summary.names[position];
  const pack = await unpack(data.packs[Math.floor(position / data.packLength)]);
  const trends = {};
  for (const metric of data.metrics.filter((each) => (each.name === "binary_size") === (flow === data.binaries))) {
    const points = [[0, null]];
    const steps = [];
    let known = null;
    for (const [place, reading] of pack[position % data.packLength]) {
      const [value, [since, previous]] = [valueIn(reading, metric), points.at(-1)];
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
    if (known != null) trends[metric.name] = { cases: 1, points, steps: steps.slice(0, data.mostSteps) };
  }
  return trends;
}

function toCommit(tag, place, ...children) {
  const element = el(`${data.commitUrl ? "a" : "span"}${tag}`, children);
  if (data.commitUrl) Object.assign(element, { href: data.commitUrl + commits[place].sha, rel: "noreferrer" });
  return element;
}

const commitWords = (place) => [toCommit("", place, el("code", commits[place].sha.slice(0, 10))), " ", commits[place].subject];

function toCase(id) {
  const link = el("a", el("code", shortName(id)));
  return Object.assign(link, { href: `#${new URLSearchParams({ case: id })}`, title: visible(id) });
}
