import pytest

from bot.measure.pins import pins_of
from tests.scratch import Scratch

LOCK = '[[package]]\nname = "executorch"\nversion = "1.5.1"\n'


def pins(tmp_path, files):
    return pins_of(Scratch.application(tmp_path, files).repository.commit("main"))


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "executorch==1.5.1\n"},
        {"requirements.txt": "\ufeff# ours\r\n-e .\r\nExecuTorch == 1.5.1  # pinned\r\n"},
        {"requirements/base.txt": "executorch==1.5.1 \\\n    --hash=sha256:00\n"},
        {"pyproject.toml": '[project]\ndependencies = ["executorch==1.5.1"]'},
        {"pyproject.toml": '[dependency-groups]\nexport = ["executorch==1.5.1"]'},
        {"pyproject.toml": '[project]\ndependencies = ["executorch>=1"]', "uv.lock": LOCK},
    ],
)
def test_the_pin_is_found(tmp_path, files):
    found = pins(tmp_path, files)
    assert found.met_by({"executorch": "1.5.1+cpu"})
    assert not found.met_by({"executorch": "1.6.0"})
    assert not found.unreadable


def test_the_other_requirements_come_along(tmp_path):
    files = {"requirements.txt": "executorch==1.5.1\ntimm\n", "docs/requirements.txt": "sphinx"}
    files["uv.lock"] = LOCK + '[[package]]\nname = "timm"\nversion = "1.0"\n'
    found = pins(tmp_path, files)
    assert found.requirements == ("executorch==1.5.1", "timm", "timm==1.0")
    assert not found.met_by({"executorch": "1.5.1"})


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": 'setup(install_requires=["executorch==1.5.1"])'},
        {"pyproject.toml": '[tool.poetry.dependencies]\nexecutorch = "1.5.1"'},
        {"requirements.txt": "executorch==1.5.1", "mobile/requirements.txt": "executorch==1.4.1"},
    ],
)
def test_a_pin_that_is_not_installed_is_still_noticed(tmp_path, files):
    assert pins(tmp_path, files).unreadable
