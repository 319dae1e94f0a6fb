// Draws one metric over the commits, with its largest steps.

const STEPS_IN_VIEW = 3;
const across = (place) => (commits.length > 1 ? (100 * place) / (commits.length - 1) : 0);
const formatOf = (metric) => (metric.is_bytes ? size : count);
const toneOf = (change, metric) => (change ? (change > 0 === metric.more_is_worse ? "worse" : "better") : "muted");

function shape(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

// The line breaks where there is no figure, so that none is mistaken for a flat stretch.
function stepLine(points, down) {
  const pieces = points.map(([place, value], at) => {
    if (value == null) return "";
    const [next] = points[at + 1] ?? [commits.length - 1];
    const start = points[at - 1]?.[1] == null ? `M${across(place)} ${down(value)}` : `V${down(value)}`;
    return `${start}H${across(next)}`;
  });
  return commits.length > 1 ? pieces.join("") : "M0 50H100";
}

const band = ({ first, end }) => `M${Math.min(99, across(first))} 0V100H${end == null ? 100 : across(end)}V0Z`;

// The pointer and the arrow keys go from step to step, and the line below links to its commit.
function withReadout(plot, { points, suspects }, metric) {
  const cursor = el("div.cursor");
  const readout = el("p.readout.muted", "Point at a step, or use the arrow keys, for its commit.");
  let chosen = points.length;
  function choose(at) {
    chosen = Math.max(0, Math.min(points.length - 1, at));
    const [place, value] = points[chosen];
    const change = difference(points.findLast(([earlier, known]) => earlier < place && known != null)?.[1], value);
    cursor.style.left = `${across(place)}%`;
    plot.append(cursor);
    readout.classList.remove("muted");
    const figure = el("b", measured(value, metric.is_bytes ? exactBytes : count));
    readout.replaceChildren(el("span", figure, change ? [" (", signed(change, formatOf(metric)), ")"] : null, ` · ${commits[place].day} · `, change ? blamed(place, suspects[place] ?? 1) : commitWords(place)));
  }
  function point(event) {
    const box = plot.getBoundingClientRect();
    const distance = ([place]) => Math.abs(across(place) - (100 * (event.clientX - box.left)) / box.width);
    choose(points.reduce((best, each, at) => (distance(each) < distance(points[best]) ? at : best), 0));
  }
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move && !event.altKey) choose(chosen + move);
  });
  Object.assign(plot, { tabIndex: 0, role: "group", ariaLabel: `${metric.title}, by commit` });
  readout.ariaLive = "polite";
  return readout;
}

function stepItem(step, metric, isOfOneCase) {
  const format = formatOf(metric);
  const level = format(step.before) === format(step.after) ? exactBytes : format;
  const figures = metric.counts_cases ? "" : el("span.figure", `${level(step.before)} → ${level(step.after)}`);
  const example = isOfOneCase ? figures : [step.cases > 1 && `${plural(step.cases, "case")}, such as `, toCase(step.case), " ", figures];
  return el(
    "li",
    el(`span.${toneOf(step.change, metric)}`, step.change ? signed(step.change, format) : "both ways"),
    el("span", blamed(step.place, step.commits)),
    el("span.muted", example),
  );
}

function chart(metric, trend, shaded, isOfOneCase) {
  const { cases, points, steps } = trend;
  const format = formatOf(metric);
  const values = points.map(([, value]) => value).filter((value) => value != null);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const down = (value) => (high > low ? (100 * (high - value)) / (high - low) : 50);
  const picture = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" });
  picture.append(shape("path", { class: "trouble", d: shaded.map(band).join("") }), shape("path", { d: stepLine(points, down) }));
  const dots = steps.map((step) => {
    const dot = toCommit(`.dot.${toneOf(step.change, metric)}`, step.place);
    const value = points.findLast(([place]) => place <= step.place)[1];
    Object.assign(dot.style, { left: `${across(step.place)}%`, top: `${down(value)}%` });
    return Object.assign(dot, { title: el("span", blamed(step.place, step.commits)).textContent, tabIndex: -1 });
  });
  const plot = el(`div.plot.${high > low ? "" : "flat"}`, picture, dots);
  // Two levels that round alike would say nothing.
  const level = format(low) === format(high) && high > low ? exactBytes : format;
  const levels = el("div.levels", [...new Set([high, low])].map((value) => el("span", level(value))));
  const days = el("div.days", el("span", commits[0].day), el("span", commits.at(-1).day));
  const [last, change] = [points.at(-1)[1], difference(values[0], points.at(-1)[1])];
  const course = change ? el(`small.${toneOf(change, metric)}`, " ", metric.is_bytes ? changeInBytes(values[0], last) : signed(change, count)) : null;
  const sum = cases > 1 && !metric.counts_cases && el("small.muted", `sum of ${count(cases)}`);
  const card = el(
    "section.card.chart",
    el("h3", metric.title, sum, el("span", measured(last, format), course)),
    el("div.frame", levels, plot, days),
    shaded.length > 0 && el("p.legend.muted", el("span.swatch"), `${isOfOneCase ? "Broken" : "Some cases have no result"}, as listed above.`),
    points.length > 1 && withReadout(plot, trend, metric),
    steps.length > 0 && [el("h4", "Largest steps"), folded(steps, STEPS_IN_VIEW, (some) => el("ol.steps", some.map((step) => stepItem(step, metric, isOfOneCase))))],
  );
  card.dataset.metric = metric.name;
  return card;
}
