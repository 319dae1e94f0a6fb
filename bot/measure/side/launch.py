"""Starts one of the probe's programs in a side's environment."""

import contextlib
import subprocess
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from bot.measure.side.workspace import Workspace
from bot.system.processes import started

# One thread a worker, and nothing of the user's pytest set-up.
PROBE_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_ADDOPTS": "",
    "PYTEST_PLUGINS": "",
    "PYTHONOPTIMIZE": "",  # the suite compares outputs with `assert`
}
# drpte sets these, or accounts for them in another way, so their values are no input of a run.
FIXED_VARIABLES = {*PROBE_VARIABLES, "PATH", "PYTHONHASHSEED", "TMPDIR", "VIRTUAL_ENV"}


@contextlib.contextmanager
def launched(
    workspace: Workspace, room: str, arguments: Sequence[Path], log: Path
) -> Iterator[tuple["subprocess.Popen[bytes]", Connection]]:
    """The program gets its end of the channel as its last argument."""
    # Not `-m`, which would put the starting folder ahead of the overlay.
    launcher = workspace.probe.with_name(f"drpte_{room}.py")
    # A child of multiprocessing runs this file again, under another name.
    start = f"from drpte_probe.{room}.main import main; main()"
    launcher.write_text(f"if __name__ == '__main__':\n    {start}\n")
    python = [workspace.target.install.python, "--check-hash-based-pycs", "always"]
    environ = {**workspace.environ(), **PROBE_VARIABLES}
    ours, theirs = Pipe()
    command = [*map(str, [*python, launcher, *arguments, theirs.fileno()])]
    with (
        ours,
        theirs,
        started(command, workspace.start_folder, environ, log, [theirs.fileno()]) as p,
    ):
        theirs.close()
        yield p, ours
