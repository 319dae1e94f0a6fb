"""The time and memory of `inspect` and `compare` on large programs.

Run it as `python -m tests.benchmarks.files`. It needs 5 GB of disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.scratch import DRPTE

SHAPES = {"100 MB": (25, 1000), "2 GB": (128, 2000), "10,000 tensors": (10_000, 16)}


def write_program(path, count, width):
    """A chain of products that ExecuTorch serializes. Tracing 10,000 layers would take an hour."""
    from executorch.exir import schema
    from executorch.exir._serialize._program import PTEFile, serialize_pte_binary

    def tensor(buffer):
        place = None if buffer else schema.AllocationDetails(1, 0, 0)
        kind, static = schema.ScalarType.FLOAT, schema.TensorShapeDynamism.STATIC
        return schema.EValue(
            schema.Tensor(kind, 0, [width, width], [0, 1], False, 0, buffer, place, static)
        )

    calls = [schema.Instruction(schema.KernelCall(0, [0, n + 1, 0, 0])) for n in range(count)]
    plan = schema.ExecutionPlan(
        "forward", schema.ContainerMetadata("", ""), [*map(tensor, range(count + 1))], [0], [0],
        [schema.Chain([], [], calls, None)], [schema.Operator("aten::mm", "out")], [],
        [0, 4 * width**2],
    )  # fmt: skip
    weights = [schema.Buffer(b""), *(schema.Buffer(os.urandom(4 * width) * width) for _ in calls)]
    program = schema.Program(0, [plan], weights, [], [], schema.SubsegmentOffsets(0, []))
    with Path(path).open("wb") as file:
        serialize_pte_binary(PTEFile(program)).write_to_file(file)


def cost(*arguments):
    start = time.perf_counter()
    process = subprocess.Popen([DRPTE, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1)
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def main():
    print("| Program | `inspect` | `compare` |\n| --- | --- | --- |")
    for name, (count, width) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            base, head = f"{folder}/base.pte", f"{folder}/head.pte"
            # In another process, or this one's memory would count as its children's.
            writer = [sys.executable, "-m", __spec__.name, str(width), base, str(count)]
            subprocess.run([*writer, head, str(count + 1)], check=True, capture_output=True)
            print(f"| {name} | {cost('inspect', head)} | {cost('compare', base, head)} |")


if __name__ == "__main__":
    for path, count in zip(sys.argv[2::2], sys.argv[3::2], strict=True):
        write_program(path, int(count), int(sys.argv[1]))
    if not sys.argv[1:]:
        main()
