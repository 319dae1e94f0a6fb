"""The real workflow files and action.yml, run by act."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.github.tools import PROJECT, require_tools
from tests.programs import needs

REAL_SUITE = pytest.mark.suite


@pytest.mark.parametrize(
    "scenario",
    [
        "triggers",
        "history",
        "secrets_and_cache",
        pytest.param("native_pr", marks=needs("cc")),
        pytest.param("fork_pr", marks=REAL_SUITE),
        pytest.param("application", marks=REAL_SUITE),
    ],
)
def test_under_act(scenario, tmp_path):
    require_tools()
    # act reaches for the network, and hands its whole environment to the jobs.
    command = [
        *("unshare", "--map-root-user", "--net", "env", "-i", "ACT_DISABLE_VERSION_CHECK=1"),
        f"HOME={tmp_path}",
        f"PATH={Path(sys.executable).parent}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        *(sys.executable, "-m", "tests.github.act_scenarios", scenario, tmp_path),
    ]
    assert subprocess.run(command, cwd=PROJECT).returncode == 0
