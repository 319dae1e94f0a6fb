// Unpacks the cases.

const pairs = [];
for (const pack of data.packs) {
  for (const { sides, ...pair } of await unpack(pack)) {
    const cases = sides.map((side) => side && Object.assign(side[0], { stretches: side[1] }));
    // As among the causes, what only follows from lost delegation is no regression of its own.
    for (const each of pair.findings) if (each.follows_lost_delegation && each.severity === "regressed") each.severity = "changed";
    pair.findings.sort((a, b) => (b.severity === "regressed") - (a.severity === "regressed"));
    pairs.push({ ...pair, base: cases[0], head: cases.at(-1), position: pairs.length });
  }
}

// A removed case and an added one can have one id, and each needs an address.
const pairByKey = new Map();
for (const pair of [...pairs.filter((each) => each.head), ...pairs.filter((each) => !each.head)]) {
  pair.key = pairByKey.has(pair.id) ? `${pair.id} (base)` : pair.id;
  pairByKey.set(pair.key, pair);
}

data.causes.forEach((positions, rank) => positions.forEach((at) => (pairs[at].causeRank ??= rank)));
