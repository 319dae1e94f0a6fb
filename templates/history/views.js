// Shows a flow or a case. The view lives in the address's fragment, so that it can be sent.

const MOST_MATCHES = 12;
const flows = new Map(Object.entries(summary.flows));
const positions = new Map(summary.names.map(([, id], position) => [id, position]));

function lastOutcome(readings) {
  const outcome = readings.at(-1)[1]?.[0];
  return el("small.muted", outcome ? `On the last commit: ${words(outcome)}` : "The last commit has no such case.");
}

function drawCrept(flow, isCase) {
  const crept = summary.crept.filter((each) => !isCase && [data.allFlows, each.flow].includes(flow));
  const row = (each) => [toCase(each.case), roundBytes(each.after), changeInBytes(each.before, each.after), count(each.steps)];
  byId("crept-card").hidden = !crept.length;
  byId("crept").replaceChildren(el("div", folded(crept, 8, (some) => table(["Case", "Now", "Growth", "Steps"], some.map(row)))));
}

async function draw() {
  const fragment = location.hash;
  const view = new URLSearchParams(fragment.slice(1));
  const name = summary.names[positions.get(view.get("case"))];
  const readings = name && (await readingsOf(positions.get(name[1])));
  if (fragment !== location.hash) return; // a later view is on its way
  const unknown = Object.entries({ case: positions, flow: flows }).filter(([key, known]) => view.has(key) && !known.has(view.get(key)));
  byId("unknown").hidden = !unknown.length;
  byId("unknown").textContent = `This history has no ${unknown.map(([key]) => `${key} “${visible(view.get(key))}”`).join(" and no ")}.`;
  const flow = flows.has(view.get("flow")) ? view.get("flow") : data.allFlows;
  byId("flow").value = flow;
  const title = flow === data.allFlows ? "All flows" : ["Flow ", el("code", flow)];
  const heading = name ? [el("code", name[1].replace(/#0$/, "")), linkTo({}, title), lastOutcome(readings)] : title;
  byId("viewing").replaceChildren(el("span", heading));
  const [trends, ranges] = [name ? trendsOfCase(name, readings) : (flows.get(flow) ?? {}), brokenIn(flow, name?.[1])];
  drawBroken(ranges, Boolean(name));
  drawCrept(flow, Boolean(name));
  // What moved comes first.
  const shown = data.metrics.filter((metric) => trends[metric.name]);
  shown.sort((a, b) => (trends[b.name].points.length > 1) - (trends[a.name].points.length > 1));
  const shaded = ranges.filter((range) => name || range.is_incomplete);
  const charts = shown.map((metric) => chart(metric, trends[metric.name], shaded, Boolean(name)));
  byId("charts").replaceChildren(...(charts.length ? charts : [el("p.card.muted", "There are no figures to chart.")]));
}

function search() {
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = byId("flow").value;
  const isMatch = ([flow, id]) => [data.allFlows, flow].includes(chosen) && terms.every((term) => id.toLowerCase().includes(term));
  const matches = terms.length ? summary.names.filter(isMatch) : [];
  const items = matches.slice(0, MOST_MATCHES).map(([, id]) => el("li", toCase(id)));
  if (matches.length > MOST_MATCHES) items.push(el("li.muted", `${count(matches.length - MOST_MATCHES)} more. Type more of the name.`));
  if (terms.length && !matches.length) items.push(el("li.muted", "No case matches."));
  byId("matches").replaceChildren(...items);
}

for (const flow of flows.keys()) byId("flow").append(new Option(flow === data.allFlows ? "All" : visible(flow), flow));
byId("flow").addEventListener("change", ({ target }) => (location.hash = new URLSearchParams({ flow: target.value })));
byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && byId("matches").querySelector("a")?.click());
addEventListener("hashchange", async () => {
  byId("matches").replaceChildren();
  await draw();
  if (document.activeElement !== byId("flow")) byId("viewing").focus();
});

await draw();
