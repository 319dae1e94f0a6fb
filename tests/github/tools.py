"""The programs that .ci/github-tools installs."""

import os
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
TOOLS = PROJECT / ".tools"
ACTION = "example/drpte@" + "1" * 40


def require_tools():
    if not (TOOLS / "installed").exists():
        outcome = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        outcome("needs act, actionlint, zizmor and emulate: run .ci/github-tools")
