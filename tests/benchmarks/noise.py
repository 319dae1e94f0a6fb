"""Times a model against itself, and against one with half as much work again, on a busy machine.

Run it as `python -m tests.benchmarks.noise [COMPARISONS]`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.scratch import Scratch

# The files of one size differ in a bias, so that they are timed, and do the same work.
EXPORT = """
    import pathlib, struct, torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    is_head = pathlib.Path("head").exists()

    def lowered(layers, width):
        torch.manual_seed(0)
        steps = [torch.nn.Conv2d(width, width, 3, padding=1) for _ in range(layers)]
        steps[-1].bias.data[0] = 0.4321
        program = torch.export.export(torch.nn.Sequential(*steps), (torch.randn(1, width, 56, 56),))
        edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
        content = edge.to_executorch().buffer
        return content.replace(struct.pack("f", 0.4321), struct.pack("f", 0.4321 + is_head / 1e6))

    for width in (8, 64):
        same, slower = lowered(4, width), lowered(6 if is_head else 4, width)
        for number in range({count} // 2):
            pathlib.Path(f"same-{{width}}-{{number}}.pte").write_bytes(same)
        for number in range(5):
            pathlib.Path(f"slower-{{width}}-{{number}}.pte").write_bytes(slower)
"""
# Takes the CPU and the caches in bursts, as another job would.
LOAD = """
import random, time
block = bytearray(2**26)
while True:
    end = time.monotonic() + random.random()
    while time.monotonic() < end:
        bytes(block)
    time.sleep(random.random() / 4)
"""


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        files = {".github/drpte.toml": 'export = "python export.py"'}
        app = Scratch.application(Path(folder), files | {"export.py": EXPORT.format(count=count)})
        head = app.commit({"head": ""})
        load = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in range(os.cpu_count())]
        try:
            result = app.drpte("run", "main", head)
        finally:
            for process in load:
                process.kill()
        flagged = result.findings("slower")
        alarms = [each for each in result.report["findings"] if each["case"].startswith("same-")]
        print(f"Findings of any kind on the models that are the same: {alarms}")
        for group in ("same-8", "same-64", "slower-8", "slower-64"):
            cases = {k: c for k, c in result.cases("head").items() if k.startswith(f"{group}-")}
            replays = [case.replays[0] for case in cases.values()]
            ratios = sorted(each.head_ms / each.base_ms for each in replays)
            print(
                f"{group}: {len(flagged.keys() & cases.keys())} of {len(cases)} slower; "
                f"{statistics.median(each.base_ms for each in replays):.2f} ms a call; "
                f"ratios {ratios[0]:.2f} to {ratios[-1]:.2f}"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
