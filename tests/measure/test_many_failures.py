"""A Run stays small however much its failures print."""

import sys
from pathlib import Path

from bot.core.run import Selection
from bot.measure.env.install import Install
from bot.measure.env.target import Target
from bot.measure.side.diagnoses import Diagnoses
from bot.measure.side.suites import Suite
from bot.measure.side.workspace import SuiteSetup, Tuning, Workspace
from bot.system.host import Host


def test_every_failure_keeps_its_line_and_the_total_is_bounded(tmp_path):
    source = tmp_path / "op.py"
    source.touch()
    install = Install.of(Path(sys.executable), {})
    setup, host = SuiteSetup(Selection(), {}, 0, 60, Tuning()), Host(tmp_path, tmp_path, {})
    diagnoses = Diagnoses(Workspace(tmp_path, Target(install), [Suite("checks")], setup, host))
    noise = "a line of noise\n" * 1000
    found = [
        diagnoses.of("lower", f'  File "{source}", line {line}, in f\nKeyError: {noise}', noise)
        for line in range(500)
    ]
    assert [each.location for each in found] == [f"op.py:{line}" for line in range(500)]
    sizes = [len(each.traceback) + len(each.output) for each in found]
    assert 10_000 < max(sizes) < 12_100
    assert sum(sizes) < 1_100_000
