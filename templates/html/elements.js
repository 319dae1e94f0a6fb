// Builds elements. Strings only ever become text nodes, since a fork writes them.

const HIDDEN_CHARACTERS = /(?![\n\t])[\p{Cc}\p{Cf}]/gu;

const byId = (id) => document.getElementById(id);

function visible(text) {
  return String(text).replace(HIDDEN_CHARACTERS, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);
}

// `tag` may carry classes, as in "span.badge.regressed". Null and false children are left out.
function el(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child == null || child === false) continue;
    element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

function table(titles, rows) {
  const head = el("tr", titles.map((title) => el("th", title)));
  const body = rows.map((cells) => el("tr", cells.map((cell) => el("td", cell))));
  return el("div.facts", el("table", el("thead", head), el("tbody", body)));
}

// Shows the first items, and folds the rest unless they are very few.
function folded(items, inView, draw) {
  if (items.length <= inView + 2) return draw(items);
  const rest = items.slice(inView);
  return [draw(items.slice(0, inView)), el("details", el("summary", `${count(rest.length)} more`), draw(rest))];
}

const sentence = (text) => text.split("`").map((piece, at) => (at % 2 ? el("code", piece) : piece));
const badge = (text, severity) => el(`span.badge.${severity}`, text);
const muted = (text) => el("span.muted", text);
const words = (name) => name.replaceAll("_", " ");

// Ties round to even, as in Python, so that the page and the comment give the same figure.
const [count, tenths, hundredths] = [0, 1, 2].map((digits) => {
  const fixed = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en-US", { ...fixed, roundingMode: "halfEven" }).format;
});
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const exactBytes = (bytes) => `${count(bytes)} B`;
const decibels = (db) => `${tenths(db)} dB`;

function size(bytes) {
  if (bytes < 2 ** 10) return exactBytes(bytes);
  if (bytes < 2 ** 20) return `${tenths(bytes / 2 ** 10)} KiB`;
  if (bytes < 2 ** 30) return `${hundredths(bytes / 2 ** 20)} MiB`;
  return `${hundredths(bytes / 2 ** 30)} GiB`;
}

// A fact that was not measured is null or undefined, and so is anything computed from it.
const difference = (base, head) => (base == null || head == null ? null : head - base);
const total = (counts) => (counts ? Object.values(counts).reduce((sum, n) => sum + n, 0) : null);
const countOf = (counts, key) => (counts ? (Object.hasOwn(counts, key) ? counts[key] : 0) : null);
const keysOf = (...counts) => [...new Set(counts.flatMap((one) => Object.keys(one ?? {})))];
const measured = (value, format) => (value == null ? muted("not measured") : format(value));

function signed(change, format) {
  if (change == null) return "";
  if (change === 0) return muted("same");
  return el("b.figure", change > 0 ? "+" : "−", format(Math.abs(change)));
}

// As `percent_change` in Python has it.
function percentChange(base, head) {
  if (!base || head == null) return "";
  const percent = Math.abs((100 * (head - base)) / base);
  return `${head < base ? "−" : "+"}${(percent >= 10 ? count : percent >= 0.1 ? tenths : hundredths)(percent)}%`;
}

// Short enough for a narrow column. The exact count is its tooltip.
function roundBytes(bytes) {
  const figure = el("span.figure", size(bytes));
  figure.title = exactBytes(bytes);
  return figure;
}

function changeInBytes(base, head) {
  const change = difference(base, head);
  return [signed(change, roundBytes), change && base ? [" ", el("span.figure.muted", percentChange(base, head))] : null];
}
