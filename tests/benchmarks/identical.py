"""Checks that two Runs agree on every fact of every case, which `drpte compare` does not."""

import sys
from pathlib import Path

from msgspec.structs import asdict

from bot.formats.run_file import read_run

BY_CHANCE = {"seconds", "reruns", "rerun_failures", "diagnosis", "replays", "carried_from"}


def differences(first, second):
    """Each case that differs, with the fields in which it does."""
    one, other = ({case.id: asdict(case) for case in run.cases} for run in (first, second))
    found = {name: ["absent"] for name in one.keys() ^ other.keys()}
    for name in one.keys() & other.keys():
        if fields := [f for f in one[name].keys() - BY_CHANCE if one[name][f] != other[name][f]]:
            found[name] = sorted(fields)
    return dict(sorted(found.items()))


if __name__ == "__main__":
    runs = [read_run(Path(file)) for file in sys.argv[1:]]
    different = differences(*runs)
    for name, fields in different.items():
        print(name, *fields)
    programs = sum(bool(case.pte) for case in runs[0].cases)
    print(f"{len(runs[0].cases)} cases, {programs} PTEs, {len(different)} differ")
    sys.exit(bool(different))
