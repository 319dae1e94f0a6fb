"""Measures what it costs to record the statements that each case runs.

python -m tests.benchmarks.recording --step 25 --rounds 3
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from bot.tasks.demo import create_repository
from tests.benchmarks.samples import sample_of_both_suites
from tests.scratch import Scratch

# A commit's statements are recorded. Those of the install as it is are not.
SIDES = {"recorded": ["main"], "plain": []}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=25, help="Takes every such test.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder, "repo"), Path(folder))
        scratch.root.mkdir()
        create_repository(scratch.root, Path(sys.executable))
        flags = ["--fresh", "--jobs", "1", "-k", sample_of_both_suites(scratch.root, options.step)]
        seconds = {name: defaultdict(list) for name in SIDES}
        for _ in range(options.rounds):
            for name, revision in SIDES.items():
                run = scratch.drpte("measure", *revision, *flags).run("head")
                assert bool(run.usage.ran) == (name == "recorded")
                for case in run.cases:
                    seconds[name][case.id].append(case.seconds)
    recorded, plain = (sum(map(min, each.values())) for each in seconds.values())
    cases, cost = len(seconds["plain"]), recorded / plain - 1
    print(f"{cases} cases: {recorded:.1f} s recorded, and {plain:.1f} s plain ({cost:+.1%})")


if __name__ == "__main__":
    main()
