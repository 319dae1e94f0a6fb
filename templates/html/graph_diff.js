// A case's lowered graph before and after, as a diff.

const LINES_AROUND = 3;
const MOST_DIFF_CELLS = 2 ** 25; // Past this, all that lies between the common ends is replaced.

function graphLine([kind, name, dtype, shape]) {
  if (kind === "method") return `${name}:`;
  if (kind === "delegate") return `  delegate ${name}:`;
  return `${kind === "delegated" ? "    │ " : "  "}${name} ${dtype} [${shape}]`;
}

// Each line with its sign, by the longest common subsequence.
function diffOf(before, after) {
  const most = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < most && before[start] === after[start]) start++;
  while (start + end < most && before.at(-1 - end) === after.at(-1 - end)) end++;
  const [old, now] = [before, after].map((lines) => lines.slice(start, lines.length - end));
  const fits = old.length * now.length <= MOST_DIFF_CELLS;
  const common = fits ? Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1)) : null;
  for (let i = old.length - 1; fits && i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      common[i][j] = old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const lines = before.slice(0, start).map((text) => [" ", text]);
  for (let [i, j] = [0, 0]; i < old.length || j < now.length; ) {
    if (old[i] === now[j]) lines.push([" ", old[i++], j++]);
    else if (j === now.length || (i < old.length && (!fits || common[i + 1][j] >= common[i][j + 1]))) lines.push(["-", old[i++]]);
    else lines.push(["+", now[j++]]);
  }
  return lines.concat(before.slice(before.length - end).map((text) => [" ", text]));
}

const diffLine = ([sign, text]) => el({ "+": "ins", "-": "del", " ": "div" }[sign], el("span", sign + text.match(/^[ │]*/)[0]), el("span", text.replace(/^[ │]*/, "")));

// Long stretches that did not change are folded.
function diffView(lines) {
  const stretches = [];
  for (const line of lines) {
    if (stretches.at(-1)?.[0][0] !== line[0]) stretches.push([]);
    stretches.at(-1).push(line);
  }
  const pieces = stretches.map((same) => {
    if (same[0][0] !== " " || same.length <= 2 * LINES_AROUND + 2) return same.map(diffLine);
    const hidden = same.slice(LINES_AROUND, -LINES_AROUND);
    const fold = el("details", el("summary", `${count(hidden.length)} unchanged lines`), hidden.map(diffLine));
    return [same.slice(0, LINES_AROUND).map(diffLine), fold, same.slice(-LINES_AROUND).map(diffLine)];
  });
  return el("div.diff", pieces);
}

function loweredGraphSection({ graphs }) {
  if (!graphs) return null;
  const [before, after] = [graphs[0], graphs.at(-1)].map((graph) => graph?.map(graphLine));
  const lines = before && after ? diffOf(before, after) : (before ?? after ?? []).map((text) => [" ", text]);
  const isSame = lines.every(([sign]) => sign === " ");
  const words = !before === !after ? isSame && "It is the same on both sides." : `Only the ${before ? "base" : "head"} recorded one.`;
  return section("Lowered graph", words && el("p.muted", words), lines.length > 0 && diffView(lines));
}
