"""What the job with the write token installs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.measure.sides import write_wheel

PROJECT = Path(__file__).parents[2]
PINS = PROJECT / "action-requirements.txt"


def entries():
    return re.sub(r"(?m)^#.*\n|\\\n", "", PINS.read_text()).splitlines()


def test_every_line_is_one_version_with_hashes_and_names_no_index():
    assert "://" not in PINS.read_text()
    for entry in entries():
        assert re.fullmatch(r"[\w-]+==[\w.]+( ;[^-]+)?( +--hash=sha256:[0-9a-f]{64})+", entry)


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13"])
@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_the_pins_meet_what_the_project_and_its_build_need(python, platform):
    """If this fails, run `make pins`."""
    machine = {"python_version": python, "python_full_version": f"{python}.0"}
    machine["sys_platform"] = platform
    pins = [Requirement(entry.partition("--hash")[0]) for entry in entries()]
    versions = {
        pin.name: str(pin.specifier).removeprefix("==")
        for pin in pins
        if not pin.marker or pin.marker.evaluate(machine)
    }
    project = msgspec.toml.decode((PROJECT / "pyproject.toml").read_text())
    for line in project["project"]["dependencies"] + project["build-system"]["requires"]:
        needed = Requirement(line)
        if not needed.marker or needed.marker.evaluate(machine):
            assert versions[canonicalize_name(needed.name)] in needed.specifier


@pytest.mark.suite
def test_the_action_refuses_a_wheel_with_other_contents(tmp_path):
    for entry in entries():
        name, version = re.match(r"([\w-]+)==(\S+)", entry).groups()
        write_wheel(tmp_path / "wheels", name.replace("-", "_"), version)
    steps = yaml.safe_load((PROJECT / "action.yml").read_text())["runs"]["steps"]
    (script,) = [step["run"] for step in steps if "pip install" in step.get("run", "")]
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        "GITHUB_ACTION_PATH": PROJECT,
        "RUNNER_TEMP": tmp_path,
        "UV_CACHE_DIR": tmp_path / "cache",
        "UV_FIND_LINKS": tmp_path / "wheels",
        "UV_OFFLINE": "1",
    }
    done = subprocess.run(["bash", "-ec", script], env=variables, capture_output=True, text=True)
    assert done.returncode and "Hash mismatch" in done.stderr
    assert not list(tmp_path.glob("drpte-venv/lib/*/site-packages/*.dist-info"))
