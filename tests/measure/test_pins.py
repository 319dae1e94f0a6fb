import pytest

from bot.diff.pins.wanted import pins_of
from tests.scratch import Scratch

LOCK = '[[package]]\nname = "executorch"\nversion = "1.5.1"\n'


def pins(tmp_path, files):
    return pins_of(Scratch.application(tmp_path, files).repository.commit("main"))


def texts(found):
    return [line.text for line in found.requirements]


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
    assert not [line for _, line in found.noticed if line.name]


def test_included_files_count(tmp_path):
    files = {"requirements.txt": "-r deps/ml.in\ntimm", "deps/ml.in": "-r ml.in\nexecutorch"}
    assert texts(pins(tmp_path, files)) == ["executorch", "timm"]


def test_what_a_pr_leaves_alone(tmp_path):
    app = Scratch.application(tmp_path, {"README.md": ""})
    old, added, moved = (
        pins_of(
            app.repository.commit(app.commit({"requirements.txt": f"timm\ntorchvision\n{end}"}))
        )
        for end in ("executorch>=1.5", "executorch>=1.5\nnumpy", "executorch>=1.6")
    )
    assert added.unmoved_since(old) == {"executorch", "timm", "torch", "torchvision"}
    assert moved.unmoved_since(old) == {"timm"}


def test_the_other_requirements_come_along(tmp_path):
    files = {"requirements.txt": "executorch==1.5.1\ntimm\n", "docs/requirements.txt": "sphinx"}
    files["uv.lock"] = LOCK + '[[package]]\nname = "timm"\nversion = "1.0"\n'
    found = pins(tmp_path, files)
    assert texts(found) == ["executorch==1.5.1", "timm", "timm==1.0"]
    assert not found.met_by({"executorch": "1.5.1"})


@pytest.mark.parametrize(
    "files",
    [
        {"Dockerfile": "RUN pip install executorch==1.5.1"},
        {"setup.py": 'setup(install_requires=["torchao>=0.18"])'},
        {"setup.py": 'setup(install_requires=["executorch==1.5.1"])'},
        {"pyproject.toml": '[tool.poetry.dependencies]\nexecutorch = "1.5.1"'},
        {"requirements.txt": "executorch==1.5.1", "mobile/requirements.txt": "executorch==1.4.1"},
    ],
)
def test_a_pin_that_is_not_installed_is_still_noticed(tmp_path, files):
    assert pins(tmp_path, files).noticed
