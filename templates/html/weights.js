// What one model holds and asks of its app: tensors, signatures and ways to save.

const OPEN_ROWS = 12;

function foldedTable(titles, rows) {
  const rest = rows.slice(OPEN_ROWS);
  return [
    table(titles, rows.slice(0, OPEN_ROWS)),
    rest.length ? el("details", el("summary", `${count(rest.length)} more`), table(titles, rest)) : null,
  ];
}

function bytesTable(title, [base, head]) {
  const change = (name) => difference(countOf(base, name), countOf(head, name));
  const names = keysOf(head, base).sort((a, b) => Math.abs(change(b)) - Math.abs(change(a)));
  const rows = names.map((name) => [
    el("code", name),
    measured(countOf(base, name), size),
    measured(countOf(head, name), size),
    signed(change(name), size),
  ]);
  return foldedTable([title, "Base", "Head", "Change"], rows);
}

function tensorsTable(model) {
  const hasBase = model.dtypes[0] != null;
  const side = (tensor) => (tensor ? [el("code", tensor[0]), " ", size(tensor[1])] : muted("none"));
  const rows = model.tensors.map(([name, isCopy, base, head]) => [
    [el("code", name), isCopy ? [" ", el("span.chip", "stored twice")] : null],
    hasBase ? side(base) : muted("not measured"),
    side(head),
    hasBase ? signed((head?.[1] ?? 0) - (base?.[1] ?? 0), size) : "",
  ]);
  const leftOut = `${plural(model.left_out, "smaller tensor")} left out. The Run files list them all.`;
  return [foldedTable(["Tensor", "Base", "Head", "Change"], rows), model.left_out ? el("p.muted", leftOut) : null];
}

function weightsView(model) {
  if (!model.tensors.length) return el("p.muted", "The file lists no weights.");
  const sentence = (text) => text.split("`").map((piece, at) => (at % 2 ? el("code", piece) : piece));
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
