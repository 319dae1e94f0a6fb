// Shows a flow or a case. The view lives in the address's fragment, so that it can be sent.

const MOST_MATCHES = 12;
const flows = new Map(Object.entries(summary.flows));
const positions = new Map(summary.names.map(([, id], position) => [id, position]));

function failingNow(chosen) {
  const names = summary.failing.map((position) => summary.names[position]).filter(([flow]) => [data.allFlows, flow].includes(chosen));
  const list = (some) => el("ul.names", some.map(([, id]) => el("li", toCase(id))));
  return el("div", names.length > 0 && [el("h4", "Failing on the last commit"), folded(names, STEPS_IN_VIEW, list)]);
}

async function draw() {
  const fragment = location.hash;
  const view = new URLSearchParams(fragment.slice(1));
  const position = positions.get(view.get("case"));
  const isCase = position !== undefined;
  const flow = flows.has(view.get("flow")) ? view.get("flow") : data.allFlows;
  const trends = isCase ? await trendsOfCase(position) : (flows.get(flow) ?? {});
  if (fragment !== location.hash) return; // a later view is on its way
  const back = Object.assign(el("a", "All cases"), { href: "#" });
  const title = flow === data.allFlows ? "All flows" : ["Flow ", el("code", flow)];
  byId("viewing").replaceChildren(el("span", isCase ? [el("code", view.get("case")), back] : title));
  byId("flow").value = flow;
  byId("crept-card").hidden = isCase || flow !== data.allFlows || !summary.crept.length;
  // What moved comes first.
  const shown = data.metrics.filter((metric) => trends[metric.name]);
  shown.sort((a, b) => (trends[b.name].points.length > 1) - (trends[a.name].points.length > 1));
  const charts = shown.map((metric) => chart(metric, trends[metric.name], isCase));
  if (!isCase) charts.find((card) => card.dataset.metric === "failing")?.append(failingNow(flow));
  byId("charts").replaceChildren(...(charts.length ? charts : [el("p.card", "Nothing was measured.")]));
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

const creptRow = (each) => [toCase(each.case), roundBytes(each.after), changeInBytes(each.before, each.after), count(each.steps)];
byId("crept").append(el("div", folded(summary.crept, 8, (some) => table(["Case", "Now", "Growth", "Steps"], some.map(creptRow)))));
await draw();
