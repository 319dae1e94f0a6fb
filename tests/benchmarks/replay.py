"""Replays real commits with default flows, against a fresh run and against upstream's command.

python -m tests.benchmarks.replay CHECKOUT
"""

import argparse
import functools
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bot.core.choice import split
from bot.core.run import Selection
from bot.core.settings import Settings
from bot.measure.env.targets import resolve_targets
from bot.measure.system.host import Host
from bot.tasks.surroundings import cache_dir, measured_environ
from tests.benchmarks.identical import differences
from tests.benchmarks.samples import sample_of_both_suites
from tests.benchmarks.speed import upstream_seconds
from tests.scratch import Scratch

# How many of the newest commits to take that change Python which the flow uses.
COMMITS = {"xnnpack": 22, "arm_tosa_fp": 8}


def commits_in_use(scratch, selection):
    chosen = set()
    for flow, count in COMMITS.items():
        run = scratch.drpte("measure", "HEAD", "--flow", flow, *selection).run("head")
        in_use = [path for path in run.ran if path.endswith(".py")]
        newest = scratch.git("rev-list", "--first-parent", "-n300", "HEAD", "--", *in_use).split()
        chosen.update([commit for commit in newest if commit not in chosen][:count])
    return [each for each in scratch.git("rev-list", "--reverse", "HEAD").split() if each in chosen]


@functools.cache
def upstream_on_both(root, flows, keyword):
    """Twice its time on the newest commit, since that hardly depends on the commit."""
    host, seconds = Host(root, cache_dir(), measured_environ()), 0
    for part in split(Selection(flows), Settings(), flows):
        with ExitStack() as stack:
            [target] = resolve_targets(["HEAD"], part, Settings(), host, stack)
            seconds += upstream_seconds(target.commit, target.install, part.flows, keyword, True)
    return 2 * seconds


def findings(result):
    report = result.report
    return report["verdict"], {(f["kind"], f["case"], f["severity"]) for f in report["findings"]}


def replay(scratch, commit, keyword):
    """Returns whether the two runs agree, and the ratio."""
    pair = f"{commit}^", commit, "-k", keyword
    scratch.drpte("measure", f"{commit}^", "-k", keyword)  # the trunk's baseline
    start = time.perf_counter()
    selected = scratch.drpte("run", *pair)
    seconds = time.perf_counter() - start
    fresh = scratch.drpte("run", *pair, "--fresh")
    different = differences(selected.run("base"), fresh.run("base"))
    different |= differences(head := selected.run("head"), fresh.run("head"))
    is_same = not different and findings(selected) == findings(fresh)
    ratio = upstream_on_both(scratch.root, head.selection.flows, keyword) / seconds
    reused = f"{len(head.flows)} flows, {head.reused_cases} of {len(head.cases)} cases reused"
    words = "same" if is_same else f"differs: {different}"
    print(commit[:10], selected.report["verdict"], reused, f"{seconds:.0f} s, {ratio:.1f}x", words)
    return is_same, ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--step", type=int, default=96, help="take every so many tests")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch(arguments.checkout.resolve(), Path(home))
        scratch.environ = dict(os.environ)  # the user's cache has the environments
        keyword = sample_of_both_suites(scratch.root, arguments.step)
        commits = commits_in_use(scratch, ("-k", keyword))
        agree, ratios = zip(*(replay(scratch, commit, keyword) for commit in commits), strict=True)
    print(f"{sum(agree)} of {len(agree)} agree; the median is {statistics.median(ratios):.1f}x")
    raise SystemExit(not all(agree))


if __name__ == "__main__":
    main()
