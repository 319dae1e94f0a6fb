// What one model holds and asks of its app: tensors, signatures and ways to save.

const OPEN_ROWS = 12;

const foldedTable = (titles, rows) => folded(rows, OPEN_ROWS, (some) => table(titles, some));

// Those that moved most come first, and then the largest.
function bytesTable(title, [base, head]) {
  const change = (name) => Math.abs(difference(countOf(base, name), countOf(head, name)));
  const names = keysOf(head, base).sort((a, b) => change(b) - change(a) || countOf(head, b) - countOf(head, a));
  const rows = names.map((name) => bytesRow(el("code", name), countOf(base, name), countOf(head, name)));
  return foldedTable([title, "Base", "Head", "Change"], rows);
}

function tensorsTable(model) {
  const hasBase = model.dtypes[0] != null;
  const side = (tensor) => (tensor ? [el("code.type", tensor.type), roundBytes(tensor.size)] : muted("none"));
  const rows = model.tensors.map(({ name, is_copy, base, head }) => [
    [el("code", name), is_copy ? [" ", el("span.chip", "stored twice")] : null],
    hasBase ? side(base) : muted("not measured"),
    side(head),
    hasBase ? changeInBytes(base?.size ?? 0, head?.size ?? 0) : "",
  ]);
  const leftOut = `${plural(model.left_out, "smaller tensor")} left out. The Run files list them all.`;
  return [foldedTable(["Tensor", "Base", "Head", "Change"], rows), model.left_out ? el("p.muted", leftOut) : null];
}

function weightsView(model) {
  if (!model.tensors.length) return el("p.muted", "The file lists no weights.");
  return [
    model.advice.map((text) => el("p.said", sentence(text))),
    bytesTable("Dtype", model.dtypes),
    bytesTable("Layer or op", model.layers),
    tensorsTable(model),
  ];
}

function signaturesView(model) {
  const column = (title, lines) => el("div", el("h4", title), lines ? el("pre", lines.join("\n")) : muted("absent"));
  return el("div.sides", column("Base", model.signatures[0]), column("Head", model.signatures[1]));
}
