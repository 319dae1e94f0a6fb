"""Times drpte against upstream's pytest command, side by side. docs/speed.md has the method."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from bot.diff.package_layout import layout_of
from bot.measure.env.install import Install
from bot.measure.env.overlay import lay_over
from bot.system.processes import activated
from bot.tasks.demo import EDITS, create_repository
from tests.benchmarks.samples import COMPOSITES, OPERATORS, sample
from tests.benchmarks.scale import measure_scale
from tests.scratch import ABS_IN_ITS_BODY, DRPTE, Scratch

QUANTIZED = "xnnpack_static_int8_per_channel"


def timed(command, folder, environ):
    """Seconds of wall time, and the resident megabytes of the largest process at any moment."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=folder, env=environ, stdout=log, stderr=log)
        while True:
            try:
                status = process.wait(2)
                break
            except subprocess.TimeoutExpired:
                children = psutil.Process(process.pid).children(recursive=True)
                peak = max([peak, *map(resident, children)])
        seconds = time.perf_counter() - start
        if status not in (0, 1):
            log.seek(0)
            raise SystemExit(f"{command[:3]} exited with {status}:\n{log.read().decode()[-2000:]}")
    return seconds, peak / 1e6


def resident(process):
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def upstream_seconds(commit, install, flows, keyword, with_composites=False, jobs="2"):
    """Only pytest is timed: the commit is installed beforehand."""
    with tempfile.TemporaryDirectory() as site:
        package = Path(site, "executorch")
        lay_over(commit, layout_of(commit), install, package)
        suites = [package / OPERATORS]
        if with_composites:  # beside the operators, where they find the suite's conftest
            suites.append(shutil.copytree(COMPOSITES, suites[0].with_name("composites")))
        command = [install.python, "-m", "pytest", "-c", "/dev/null", "-n", jobs, *suites]
        command += ["-m", " or ".join(f"flow_{flow}" for flow in flows), "--json-report"]
        command += ["-k", keyword, "-p", "no:cacheprovider"]
        environ = activated(install.python, os.environ) | {"PYTHONDONTWRITEBYTECODE": "1"}
        environ["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, [site, install.layer])))
        return timed(command, site, environ)[0]


class Bench:
    def __init__(self, home, jobs):
        (home / "repo").mkdir()
        create_repository(home / "repo", Path(sys.executable))
        self.scratch, self.jobs = Scratch(home / "repo", home), str(jobs)

    def upstream(self, revisions, flow, keyword):
        install = Install.of(Path(sys.executable), os.environ)
        commits = map(self.scratch.repository.commit, revisions)
        return sum(upstream_seconds(c, install, [flow], keyword, jobs=self.jobs) for c in commits)

    def ours(self, head, flow, keyword):
        command = [DRPTE, "run", "main", head, "--flow", flow, "-k", keyword, "--jobs", self.jobs]
        command += ["--suite", "operators"]  # all that upstream's command runs
        return timed(command, self.scratch.root, self.scratch.environ)


def row(situation, upstream, ours, goal):
    seconds, megabytes = ours
    memory = f"{megabytes:,.0f} MB" if megabytes else ""
    ratio = f"{upstream / seconds:.1f}x"
    print(f"| {situation} | {upstream:.0f} s | {seconds:.1f} s | {ratio} | {goal}x | {memory} |")


def compare_with_upstream(bench, full):
    scratch = bench.scratch
    elsewhere = scratch.commit(append={"backends/nxp/__init__.py": "edited = True\n"})
    visitor, edited = (scratch.commit(edits=[each]) for each in (ABS_IN_ITS_BODY, EDITS["sigmoid"]))
    # The same PR as another tree, since drpte would otherwise remember the head as well.
    edited_again = scratch.commit({"notes.md": "again"}, edits=[EDITS["sigmoid"]])
    keyword = "" if full else f"test_abs_ or {sample(scratch.root, 8)}"

    print(
        "| Situation | Upstream | drpte | Ratio | Goal | Largest process |\n" + "| --- " * 6 + "|"
    )
    upstream = bench.upstream(["main", edited], "xnnpack", keyword)
    cold = bench.ours(edited, "xnnpack", keyword)
    for situation, head, goal in (
        ("touches nothing in use", elsewhere, 100),
        ("edits one op's visitor", visitor, 50),
        ("edits the partitioner's list of configs", edited_again, 10),
    ):
        ours = bench.ours(head, "xnnpack", keyword)
        row(f"Baseline at hand; the PR {situation}", upstream, ours, goal)
    row("No baseline; the same edit", upstream, cold, 4)
    keyword = sample(scratch.root, 24)
    upstream = bench.upstream(["main", edited], QUANTIZED, keyword)
    row("The same, on a quantized sample", upstream, bench.ours(edited, QUANTIZED, keyword), 2)


def small_commands():
    for cases in (10_000, 100_000):
        figures = measure_scale(cases)
        print(f"compare, {cases:,} cases: {figures.seconds:.2f} s, {figures.megabytes:.0f} MB")
    seconds = sorted(timed([DRPTE, "--help"], ".", os.environ)[0] for _ in range(5))[2]
    print(f"drpte --help: {seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="the whole operator suite")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        compare_with_upstream(Bench(Path(home), arguments.jobs), arguments.full)
    print()
    small_commands()


if __name__ == "__main__":
    main()
