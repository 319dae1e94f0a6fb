"""Native code that a PR changes is a gap, unless something compiled it."""

import shutil
import subprocess
import sys
from importlib.metadata import distribution

import pytest
from msgspec.structs import replace

from bot.core.compare.gaps.native_changes import native_gaps
from bot.core.pte import Pte
from bot.core.run import Case, Flow
from bot.measure.env.install import Install
from bot.system.file_access import files_read
from tests.measure.sides import gaps, gaps_of, run_of, targets
from tests.scratch import Scratch

pytestmark = pytest.mark.suite

# The new environment sees this one's packages, so that nothing is downloaded.
INSTALL = (
    f"echo {distribution('torch').locate_file('')} "
    '> "$(echo "$VIRTUAL_ENV"/lib/python*/site-packages)"/packages.pth'
)
COMPILE = f"{'cc -c' if shutil.which('cc') else 'cat'} native/op.c"
EXPORT = """
import sys, torch
from executorch.exir import to_edge

program = torch.export.export(torch.nn.ReLU(), (torch.ones(1),))
open(sys.argv[1], "wb").write(to_edge(program).to_executorch().buffer)
"""
EXECUTORCH = {
    "exir/a.py": "",
    "backends/xnnpack/runtime/a.cpp": "int a;",
    "runtime/b.cpp": "int b;",
    "schema/program.fbs": "table A { a: int; }",
    "pyproject.toml": '[project]\nname = "executorch"',
}
APPLICATION = {"native/op.c": "int a;", "native/other.c": "int b;", "Makefile": "lint:"}


def test_the_gap_names_the_files_that_bear_on_the_flow(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    change = {"backends/xnnpack/runtime/a.cpp": None, "runtime/b.cpp": "long b;"}
    (gap,) = gaps(repo, repo.commit({**change, "backends/arm/c.cpp": "int c;"}))
    assert gap.files == ("runtime/b.cpp", "backends/xnnpack/runtime/a.cpp")


def test_comments_are_no_gap_whether_measured_together_or_apart(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    comments = {"schema/program.fbs": " // why", "pyproject.toml": "\n# why\n[tool.ruff]\na = 1"}
    head = repo.commit(append=comments)
    assert gaps(repo, head) == ()
    assert gaps_of(*targets(repo, "main"), *targets(repo, head)) == ()


def test_a_run_from_an_older_release_still_compares(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    base, head = map(run_of, targets(repo, "main", repo.commit({"runtime/b.cpp": "long b;"})))
    old = replace(base, sources=replace(base.sources, files=None, essences={}, pins=None))
    assert list(native_gaps(old, base)) == []
    assert [gap.kind for gap in native_gaps(old, head)] == ["native_not_built"]


def test_a_flow_under_another_name_still_uses_its_backend(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    head = repo.commit({"backends/xnnpack/runtime/a.cpp": "long a;"})
    case = Case("test_a", 0, "ours", "passed", pte=Pte(1, delegate_calls={"XnnpackBackend": 1}))
    runs = [
        replace(run_of(side), flows={"ours": Flow("ours")}, cases=(case,))
        for side in targets(repo, "main", head)
    ]
    assert [gap.flow for gap in native_gaps(*runs)] == ["ours"]


def test_a_build_that_only_installs_a_wheel_has_not_built_executorch(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    (gap,) = gaps(repo, repo.commit({"runtime/b.cpp": "long b;"}), build=INSTALL)
    assert gap.files == ("runtime/b.cpp",)


@pytest.mark.parametrize(
    ("change", "files"),
    [
        ({"native/op.c": "long a;"}, ["native/op.c"]),
        ({"native/op.c": None, "CMakeLists.txt": ""}, ["CMakeLists.txt", "native/op.c"]),
        ({"Makefile": "CFLAGS = -O0"}, ["Makefile"]),
        ({"vendor/et/exir/__init__.py": "a = 1"}, ["vendor/et/exir/__init__.py"]),
        ({"native/op.c": "int a; // why", "Makefile": "test:", "tests/a.c": "int c;"}, []),
    ],
)
def test_an_applications_own_code(tmp_path, change, files):
    app = Scratch.application(tmp_path, APPLICATION)
    assert [file for gap in gaps(app, app.commit(change)) for file in gap.files] == files


def test_build_excuses_only_what_it_compiled(tmp_path):
    app = Scratch.application(tmp_path, APPLICATION)
    head = app.commit({"native/op.c": "long a;", "native/other.c": "long b;"})
    (gap,) = gaps(app, head, build=f"git status; {COMPILE}; {INSTALL}")
    assert gap.files == ("native/other.c",)


def test_export_excuses_only_what_it_compiled_even_from_the_cache(tmp_path):
    sample = tmp_path / "net.pte"
    subprocess.run([sys.executable, "-c", EXPORT, sample], check=True)
    settings = f'export = "{COMPILE}; cp {sample} net.pte"'
    app = Scratch.application(tmp_path, {**APPLICATION, ".github/drpte.toml": settings})
    head = app.commit({"native/op.c": "long a;", "native/other.c": "long b;"})
    for _ in range(2):
        result = app.drpte("run", "main", head)
        assert result.status == 3
        assert [gap["files"] for gap in result.report["gaps"]] == [["native/other.c"]]


@pytest.mark.parametrize("command", ["cp -r native copy", "grep -r int .", "ls -lR"])
def test_to_copy_or_search_a_folder_is_not_to_compile_it(tmp_path, command):
    app = Scratch.application(tmp_path, APPLICATION)
    with files_read(app.root, ["native/op.c"]) as read:
        subprocess.run(command.split(), cwd=app.root, check=True, capture_output=True)
    assert read == []


def test_an_own_package_is_known_whichever_tool_built_it(tmp_path):
    app = Scratch.application(tmp_path, {"a.py": ""})
    info = tmp_path / "site/our_shop-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: our-shop\nVersion: 1\n")
    (info / "direct_url.json").write_text(f'{{"url": "{app.root.as_uri()}"}}')
    install = Install.of(sys.executable, {"PYTHONPATH": str(info.parent)})
    assert install.own_modules(app.repository.commit("main")) == ["our_shop"]
