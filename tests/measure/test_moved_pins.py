"""A moved pin gives two environments, or a gap that names it. uv installs tiny local wheels."""

import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.measure.sides import gaps, gaps_of, targets, write_wheel
from tests.scratch import Scratch

pytestmark = pytest.mark.suite

WHEEL = "wheels/executorch-{}-py3-none-any.whl"
BACKEND = """
    import shutil, glob
    def build_wheel(folder, *arguments, **named):
        return shutil.copy(glob.glob("*.whl")[0], folder).rpartition("/")[2]
"""
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
TORCH = version("torch").partition("+")[0]


@pytest.fixture
def app(tmp_path):
    app = Scratch.application(tmp_path, {"model.py": "import jinja2"})
    for name in ("torch", "torchvision", "pytest", "executorch"):
        for release in ("8.0", "9.0"):
            write_wheel(tmp_path / "index", name, release)
    (tmp_path / "empty").mkdir()
    app.environ |= {
        "UV_DEFAULT_INDEX": (tmp_path / "empty").as_uri(),
        "UV_FIND_LINKS": str(tmp_path / "index"),
    }
    return app


def commit(app, text, encoding="utf-8", parent="main"):
    app.git("checkout", "-q", "--detach", parent)
    (app.root / "requirements.txt").write_text(text, encoding=encoding)
    return app.commit(parent=None)


def installed(app, base, head):
    sides = targets(app, base, head, python=Path(sys.executable))
    assert gaps_of(*sides) == ()
    return [side.install for side in sides]


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("executorch=={}\r\n", "utf-16"),
        (WHEEL, "utf-8"),
        (f"./{WHEEL} ; python_version > '3'", "utf-8"),
        (f"executorch @ file:{WHEEL}", "utf-8"),
    ],
)
def test_each_side_gets_its_own_executorch(app, line, encoding):
    for release in ("8.0", "9.0"):
        write_wheel(app.root / "wheels", "executorch", release)
    base = commit(app, line.format("8.0"), encoding)
    head = commit(app, line.format("9.0"), encoding, base)
    assert [each.versions["executorch"] for each in installed(app, base, head)] == ["8.0", "9.0"]


@pytest.mark.parametrize("line", [WHEEL.format("7.0"), "-f wheels\nexecutorch==7.0"])
def test_a_wheel_that_changes_under_one_name(app, line):
    commits = []
    for text in ("old = 1", "new = 1"):
        write_wheel(app.root / "wheels", "executorch", "7.0", text)
        (app.root / "requirements.txt").write_text(line)
        commits.append(app.commit(parent=None))
    texts = [(each.package / "version.py").read_text() for each in installed(app, *commits)]
    assert texts == ["old = 1", "new = 1"]


@pytest.mark.parametrize("prefix", ["", "-e "])
def test_a_git_line(app, tmp_path, prefix):
    (tmp_path / "fork").mkdir()
    files = {"backend.py": BACKEND, "pyproject.toml": PROJECT}
    fork, commits = Scratch.application(tmp_path / "fork", files), []
    for release in ("8.0", "9.0"):
        fork.git("checkout", "-qb", release, "main")
        write_wheel(fork.root, "executorch", release)
        line = f"{prefix}git+{fork.root.as_uri()}@{fork.commit(parent=None)}#egg=executorch"
        commits.append(commit(app, line))
    assert [each.versions["executorch"] for each in installed(app, *commits)] == ["8.0", "9.0"]


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("requirements.txt", "git+file:///absent/fork@v{}#egg=executorch"),
        ("requirements.txt", "-e vendor/executorch{}"),
        ("requirements.txt", "Jinja2=={}"),
        ("requirements-models.txt", "executorch=={} is not a requirement"),
        ("setup.py", "setup(install_requires=['jinja2=={}'])"),
        ("Dockerfile", "ARG TORCH_VERSION={}"),
        (".executorch-version", "{}"),
        ("pyproject.toml", '[tool.uv.sources]\nexecutorch = {{path = "fork{}"}}'),
    ],
)
def test_a_line_that_is_not_installed_is_named(app, file, line):
    base, head = (app.commit({file: line.format(each)}) for each in ("7.1", "7.2"))
    (gap,) = [each for each in gaps_of(*targets(app, base, head)) if each.files]
    assert (gap.kind, gap.files) == ("pins", (file,))
    assert "7.1" in gap.detail and "7.2" in gap.detail


def test_runs_measured_apart_on_one_install(app):
    commits = [commit(app, f"torch=={each}") for each in (TORCH, "9.0")]
    (gap,) = gaps_of(*(targets(app, each, python=Path(sys.executable))[0] for each in commits))
    assert f"moves `torch=={TORCH}` to `torch==9.0`" in gap.detail
    assert f"Both sides ran with `torch {version('torch')}`" in gap.detail


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({".github/workflows/b.yml": "run: pip install 'torch == 2.0' pytest"}, []),
        ({".github/workflows/a.yml": "run: pip install torch==2.0 ruff # was torch==1.0"}, []),
        ({"requirements-dev.txt": "ruff==0.2"}, []),
        ({"build.sh": "pip install torch==2.0"}, ["pins"]),
        ({"setup.py": "setup(install_requires=['torch'])"}, ["pins"]),
    ],
)
def test_only_a_real_move_counts(tmp_path, change, kinds):
    files = {".github/workflows/a.yml": "run: pip install torch==2.0"}
    files |= dict.fromkeys(["build.sh", "other.sh"], "pip install torch==2.1")
    files["setup.py"] = f"setup(install_requires=['torch=={TORCH}'])"
    app = Scratch.application(tmp_path, {**files, "requirements-dev.txt": "ruff==0.1"})
    assert [gap.kind for gap in gaps(app, app.commit(change))] == kinds


def test_executorchs_own_torch_pin(tmp_path):
    files = {"exir/a.py": "", "backends/a.py": "", "torch_pin.py": 'TORCH_VERSION = "2.0.0"'}
    repo = Scratch.application(tmp_path, files)
    (pin,) = gaps(repo, repo.commit({"torch_pin.py": 'TORCH_VERSION = "2.1.0"'}))
    assert pin.files == ("torch_pin.py",)
    assert "moves `torch==2.0.0` to `torch==2.1.0`" in pin.detail
    assert f"Both sides ran with `torch {version('torch')}`" in pin.detail
