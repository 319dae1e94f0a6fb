"""Times drpte against upstream's pytest command, side by side. docs/speed.md has the method."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from bot.core.run import Selection
from bot.core.settings import Settings
from bot.diff.package_layout import layout_of
from bot.formats.run_file import read_run
from bot.measure.env.overlay import lay_over
from bot.measure.env.targets import resolve_targets
from bot.system.host import Host
from bot.system.processes import activated
from bot.tasks.demo import EDITS, Edit, create_repository
from tests.benchmarks.samples import COMPOSITES, OPERATORS, sample
from tests.benchmarks.scale import measure_scale
from tests.scratch import ABS_IN_ITS_BODY, DRPTE, Scratch

FLOWS = "xnnpack", "xnnpack_static_int8_per_channel", "vulkan", "arm_tosa_int"
RARE_BRANCH = Edit(
    "changes a line that only an activation reaches, in a pass that every case runs",
    "backends/xnnpack/_passes/fuse_activation_pass.py",
    r"preceding_op = activation_node\.args\[0\]",
    "preceding_op = list(activation_node.args)[0]",
)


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


def upstream_seconds(host, revision, flows, keyword, with_composites=False):
    """Only pytest is timed: the commit and the flows' packages are installed beforehand."""
    with ExitStack() as stack:
        [target] = resolve_targets([revision], Selection(flows), Settings(), host, stack)
        site, install = stack.enter_context(tempfile.TemporaryDirectory()), target.install
        package = Path(site, "executorch")
        lay_over(target.commit, layout_of(target.commit), install, package)
        suites = [package / OPERATORS]
        if with_composites:  # beside the operators, where they find the suite's conftest
            suites.append(shutil.copytree(COMPOSITES, suites[0].with_name("composites")))
        command = [install.python, "-m", "pytest", "-c", "/dev/null", "-n", "auto", *suites]
        command += ["-m", " or ".join(f"flow_{flow}" for flow in flows), "--json-report"]
        command += ["-k", keyword, "-p", "no:cacheprovider"]
        environ = activated(install.python, host.environ) | {"PYTHONDONTWRITEBYTECODE": "1"}
        environ["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, [site, install.layer])))
        return timed(command, site, environ)[0]


def compare_with_upstream(scratch, python, flow, step):
    """Only `xnnpack` has the rows with a baseline."""
    edit = {"append": {"exir/program/_program.py": "edited = True\n"}}
    edit = {"edits": [EDITS["sigmoid"]]} if flow == "xnnpack" else edit
    edited = scratch.commit(**edit)
    keyword = f"test_abs_ or test_relu_ or {sample(scratch.root, step)}" if step > 1 else ""
    host = Host(scratch.root, scratch.home / "cache/drpte", scratch.environ, python)
    upstream = sum(upstream_seconds(host, each, (flow,), keyword) for each in ("main", edited))
    rows = {"No baseline": edited}
    if flow == "xnnpack":
        rows |= {
            "Nothing in use": scratch.commit(append={"backends/nxp/__init__.py": "edited = 1\n"}),
            "One op's visitor": scratch.commit(edits=[ABS_IN_ITS_BODY]),
            "A rare branch of a pass": scratch.commit(edits=[RARE_BRANCH]),
            # The same PR as another tree, since drpte would otherwise remember the head as well.
            "Everything reruns": scratch.commit({"notes.md": "again"}, **edit),
        }
    for situation, head in rows.items():
        command = [DRPTE, "run", "main", head, "--flow", flow, "-k", keyword]
        command += ["--suite", "operators", *(["--python", python] if python else [])]
        out = scratch.home / head
        seconds, megabytes = timed([*command, "--out", out], scratch.root, scratch.environ)
        run = read_run(out / "head.json")
        measured = len(run.cases) - run.reused_cases
        if bool(measured) == (situation == "Nothing in use"):
            raise SystemExit(f"{situation}: {measured} cases ran, so the edit no longer fits.")
        figures = f"{upstream:.0f} s", f"{seconds:.1f} s", f"{upstream / seconds:.1f}x"
        memory = f"{megabytes:,.0f} MB" if megabytes else ""
        print("", flow, situation, *figures, memory, "", sep=" | ", flush=True)


def small_commands():
    for cases in (10_000, 100_000):
        figures = measure_scale(cases)
        print(f"compare, {cases:,} cases: {figures.seconds:.2f} s, {figures.megabytes:.0f} MB")
    seconds = sorted(timed([DRPTE, "--help"], ".", os.environ)[0] for _ in range(5))[2]
    print(f"drpte --help: {seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=24, help="take every so many tests, or 1")
    parser.add_argument("--flow", action="append", choices=FLOWS)
    parser.add_argument("--python", type=Path, help="one that has another release of executorch")
    arguments = parser.parse_args()
    print(
        "| Flow | Situation | Upstream | drpte | Ratio | Largest process |\n" + "| --- " * 6 + "|"
    )
    for flow in arguments.flow or FLOWS:
        with tempfile.TemporaryDirectory() as home:
            scratch = Scratch(Path(home, "repo"), Path(home))
            scratch.root.mkdir()
            create_repository(scratch.root, arguments.python or Path(sys.executable))
            compare_with_upstream(scratch, arguments.python, flow, arguments.step)
    print()
    small_commands()


if __name__ == "__main__":
    main()
