"""Times `drpte compare` on two large Runs: python -m tests.benchmarks.scale"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.run import Fallback, Step
from bot.formats.run_file import write_run
from tests.builders import HEAD_COMMIT, case, pte, run

OPS = [f"aten::op_{number}.default" for number in range(60)]
BACKEND = "XnnpackBackend"
# A child's peak memory starts at its parent's, so a small process starts the measured one.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Figures(NamedTuple):
    cases: int
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory


def _case(number, rng):
    """Mostly one to three ops, as in the operator suite; one case in fifty is a small model."""
    ops = rng.choices(OPS, k=60 if number % 50 == 0 else rng.randint(1, 3))
    split = rng.randint(0, len(ops))
    inside, outside = ({op: part.count(op) for op in part} for part in (ops[:split], ops[split:]))
    parts = {"program": 1200, f"delegate:{BACKEND}": 700, "weights": 128 * rng.randint(0, 900)}
    steps = [Step("delegate", 0, BACKEND, BACKEND, tuple(range(split)))] if inside else []
    steps += [Step("event", 0, f"Kernel {op}", BACKEND) for op in ops[:split]]
    steps += [Step("kernel", at, op, "", (at,)) for at, op in enumerate(ops[split:], split)]
    return case(
        f"test_op_{number // 2}",
        number % 2,
        fingerprint=f"{rng.getrandbits(64):016x}",
        pte=pte(
            sum(parts.values()),
            digest=f"{rng.getrandbits(256):064x}",
            parts=parts,
            kernel_calls=outside,
            delegate_calls={BACKEND: 1} if inside else {},
        ),
        delegated=inside,
        undelegated=outside,
        fallbacks=tuple(
            Fallback(op, "unsupported dtype", "operators/test_ops.py:24: return f(x)", count)
            for op, count in outside.items()
        ),
        partitions=(inside,) if inside else (),
        delegate_kernels={f"Kernel {op}": count for op, count in inside.items()},
        max_error=rng.random() * 1e-6,
        trace=tuple(steps),
        source_ops=dict(enumerate(ops)),
        seconds=round(rng.random(), 2),
    )


def _after_the_pr(old, rng):
    """Every PTE gains padding, one op falls back, and one test in twenty fails."""
    new = replace(
        old, pte=replace(old.pte, size=old.pte.size + 3072, parts=old.pte.parts | {"padding": 3072})
    )
    if count := old.delegated.get(OPS[0]):
        new = replace(
            new,
            delegated={op: n for op, n in old.delegated.items() if op != OPS[0]},
            undelegated=old.undelegated | {OPS[0]: old.undelegated.get(OPS[0], 0) + count},
        )
    if old.index == 1 and rng.random() < 0.05:
        error = f"RuntimeError: {rng.choice(OPS)} failed\n" + "  in a frame of the stack\n" * 20
        return replace(new, outcome="failed", stage="run", error=error, ended_test=True)
    return new


def large_runs(cases):
    rng = random.Random(0)
    base = [_case(number, rng) for number in range(cases)]
    return run(*base), run(*(_after_the_pr(each, rng) for each in base), commit=HEAD_COMMIT)


def measure_scale(cases=10_000, output_format="markdown"):
    """The cost of a real `drpte compare` process, from its start to its exit."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "base.json"), Path(folder, "head.json")]
        for side, file in zip(large_runs(cases), files, strict=True):
            write_run(side, file)
        drpte = Path(sys.executable).with_name("drpte")
        command = [sys.executable, "-c", STOPWATCH, drpte, "compare", *files]
        timed = subprocess.run(
            [*command, "--format", output_format], cwd=folder, capture_output=True, text=True
        )
    status, seconds, cpu_seconds, peak = timed.stdout.split()
    if status != "1" or "Traceback" in timed.stderr:
        raise RuntimeError(f"drpte compare did not report the regression:\n{timed.stderr}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Figures(cases, float(seconds), float(cpu_seconds), int(peak) * unit / 1e6)


if __name__ == "__main__":
    for count in (10_000, 100_000):
        for output_format in ("markdown", "html"):
            figures = measure_scale(count, output_format)
            print(
                f"{count:>7,} cases to {output_format}: {figures.seconds:.2f} s "
                f"({figures.cpu_seconds:.2f} s of CPU), {figures.megabytes:.0f} MB"
            )
