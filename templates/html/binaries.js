// Native files, by symbol and by section. Each is drawn when it is first opened.

function binaryView(binary) {
  const { sizes, sections, symbols } = binary;
  const [base, head] = symbols ?? sections;
  const tiles = keysOf(base, head).map((name) => ({
    name,
    label: name.replace(/^.*::(?=.{9})/, ""), // the end of a long name tells most
    base: countOf(base, name),
    head: countOf(head, name),
  }));
  const leftOut = `${plural(binary.moved_left_out ?? 0, "smaller change")} left out. The Run files list them all.`;
  return [
    treemap([...tiles, restTile("smaller symbols", tiles, ...sizes)], wideShape()),
    symbols ? bytesTable("Symbol", symbols) : el("p.muted", "It is stripped, so no symbol is named. Size it before stripping to see them."),
    binary.moved_left_out ? el("p.muted", leftOut) : null,
    bytesTable("Section", sections),
  ];
}

function binaryFold(binary) {
  const [base, head] = binary.sizes;
  const side = (bytes) => (bytes == null ? "absent" : size(bytes));
  const figures = base === head ? [size(head), " "] : [`${side(base)} → ${side(head)} `];
  const summary = el("summary", el("code", binary.name), " ", el("span.figures", figures, changeInBytes(base, head)));
  const fold = el("details.binary", summary);
  fold.addEventListener("toggle", () => fold.append(el("div", binaryView(binary))), { once: true });
  return fold;
}

const binaryFolds = new Map(data.binaries.map((binary) => [binary.name, binaryFold(binary)]));

function drawBinaries() {
  const isSame = ({ sizes: [base, head], is_regressed }) => base === head && !is_regressed;
  const foldsOf = (binaries) => binaries.map(({ name }) => binaryFolds.get(name));
  const [moved, same] = [foldsOf(data.binaries.filter((each) => !isSame(each))), foldsOf(data.binaries.filter(isSame))];
  const rest = same.length > 2 ? el("details", el("summary", `${count(same.length)} of the same size as on the base`), same) : same;
  byId("binaries").hidden = !binaryFolds.size;
  byId("binaries").append(el("div", moved, rest));
  if (moved.length) moved[0].open = true;
}

function openBinary(name) {
  for (let fold = binaryFolds.get(name); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}
