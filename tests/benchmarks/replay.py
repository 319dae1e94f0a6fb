"""Replays real commits with default flows, against a fresh run and against upstream's command.

python -m tests.benchmarks.replay CHECKOUT A..B --in-use-by FLOW
"""

import argparse
import functools
import os
import statistics
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from bot.core.run import Selection
from bot.core.settings import Settings
from bot.diff.choice import split
from bot.system.host import Host
from bot.tasks.surroundings import cache_dir, measured_environ
from tests.benchmarks.identical import differences
from tests.benchmarks.samples import sample_of_both_suites
from tests.benchmarks.speed import upstream_seconds
from tests.scratch import Scratch


def commits_in_use(scratch, span, flow, options):
    """Those of the span that change Python which the flow uses, the oldest first."""
    run = scratch.drpte("measure", span.partition("..")[2], "--flow", flow, *options).run("head")
    in_use = [path for path in run.usage.ran if path.endswith(".py")]
    return scratch.git("rev-list", "--first-parent", "--reverse", span, "--", *in_use).split()


@functools.cache
def upstream_on_both(root, revision, python, flows, keyword):
    """Twice its time on one commit, since that hardly depends on the commit."""
    host = Host(root, cache_dir(), measured_environ(), python)
    parts = split(Selection(flows), Settings(), flows)
    return 2 * sum(upstream_seconds(host, revision, each.flows, keyword, True) for each in parts)


def replay(scratch, commit, options, upstream):
    """Returns whether the selected and the fresh run agree, and the ratio to upstream."""
    scratch.drpte("measure", f"{commit}^", *options)  # the trunk's baseline
    start = time.perf_counter()
    result = scratch.drpte("run", f"{commit}^", commit, *options)
    seconds, head = time.perf_counter() - start, result.run("head")
    works = {name for name, flow in head.flows.items() if flow.state != "missing"}
    flows = tuple(name for name in head.selection.flows if name in works)
    named = [word for flow in flows for word in ("--flow", flow)]
    fresh = scratch.drpte("measure", commit, "--fresh", *named, *options).run("head")
    selected = replace(head, cases=tuple(case for case in head.cases if case.flow in flows))
    different, ratio = differences(selected, fresh), upstream(flows) / seconds
    reused = f"{len(flows)} flows, {head.reused_cases} of {len(head.cases)} cases reused"
    figures = f"{seconds:.0f} s, {ratio:.1f}x"
    print(commit[:10], result.report["verdict"], reused, figures, different or "same", sep=": ")
    return not different, ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("span")
    parser.add_argument("--in-use-by", default="xnnpack")
    parser.add_argument("--python", type=Path)
    parser.add_argument("--step", type=int, default=200, help="take every so many tests")
    arguments = parser.parse_args()
    root, python, span = arguments.checkout.resolve(), arguments.python, arguments.span
    keyword = sample_of_both_suites(root, arguments.step)
    options = ["-k", keyword, *(["--python", python] if python else [])]

    def upstream(flows):
        return upstream_on_both(root, span.partition("..")[2], python, flows, keyword)

    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch(root, Path(home))
        scratch.environ = dict(os.environ)  # the user's cache has the environments
        commits = commits_in_use(scratch, span, arguments.in_use_by, options)
        results = [replay(scratch, commit, options, upstream) for commit in commits]
    agree, ratios = zip(*results, strict=True)
    print(f"{sum(agree)} of {len(agree)} agree; the median is {statistics.median(ratios):.1f}x")
    raise SystemExit(not all(agree))


if __name__ == "__main__":
    main()
