"""Native code that a PR changes is uncovered, unless something compiled it."""

import shutil
import subprocess
import sys
from importlib.metadata import distribution

import pytest
from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.pte import Pte
from bot.core.run import Case, Flow
from bot.core.settings import Settings
from bot.measure.env.install import Install
from bot.system.file_access import files_read
from tests.measure.sides import report_of, run_of, runs_of, targets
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


def test_the_report_names_the_files_that_bear_on_the_flow(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    change = {"backends/xnnpack/runtime/a.cpp": None, "runtime/b.cpp": "long b;"}
    report = report_of(repo, repo.commit({**change, "backends/arm/c.cpp": "int c;"}))
    assert (report.verdict, report.gaps, report.unmeasured_backends) == ("uncovered", (), ("arm",))
    assert report.not_compiled[0].files == ("runtime/b.cpp", "backends/xnnpack/runtime/a.cpp")


def test_comments_need_no_build(tmp_path):
    repo = Scratch.application(tmp_path, {**EXECUTORCH, "backends/arm/a.py": "a = 1"})
    comments = {"schema/program.fbs": " // why", "pyproject.toml": "\n# why\n[tool.ruff]\na = 1"}
    report = report_of(repo, repo.commit(append={**comments, "backends/arm/a.py": "  # why"}))
    assert (report.verdict, report.not_compiled, report.unmeasured_backends) == ("clean", (), ())


def test_a_flag_of_an_install_script_fails_nothing(tmp_path):
    repo = Scratch.application(tmp_path, {**EXECUTORCH, "install_executorch.py": "pip('-v')"})
    report = report_of(repo, repo.commit({"install_executorch.py": "pip()"}))
    assert (report.verdict, report.gaps) == ("uncovered", ())


@pytest.mark.parametrize(
    ("files", "path"), [(EXECUTORCH, "runtime/b.cpp"), (APPLICATION, "native/op.c")]
)
def test_runs_that_were_measured_apart_show_the_change(tmp_path, files, path):
    repo = Scratch.application(tmp_path, files)
    commits = "main", repo.commit({"README.md": "a"}), repo.commit({path: "long b;"})
    base, same, other = (run_of(*targets(repo, each)) for each in commits)
    assert compare(base, same, Settings()).report.verdict == "clean"
    assert compare(base, other, Settings()).report.verdict == "uncovered"


def test_a_head_that_was_reviewed_against_another_base_shows_the_change(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    later = repo.commit({"runtime/b.cpp": "long b;"})
    _, head = runs_of(*targets(repo, later, repo.commit({"README.md": "a"}, parent=later)))
    assert compare(run_of(*targets(repo, "main")), head, Settings()).report.verdict == "uncovered"


def test_a_flow_under_another_name_still_uses_its_backend(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    head = repo.commit({"backends/xnnpack/runtime/a.cpp": "long a;"})
    case = Case("test_a", 0, "ours", "passed", pte=Pte(1, delegate_calls={"XnnpackBackend": 1}))
    runs = [
        replace(run, flows={"ours": Flow("ours")}, cases=(case,))
        for run in runs_of(*targets(repo, "main", head))
    ]
    assert [each.flow for each in compare(*runs, Settings()).report.not_compiled] == ["ours"]


def test_a_build_that_only_installs_a_wheel_has_not_built_executorch(tmp_path):
    repo = Scratch.application(tmp_path, EXECUTORCH)
    (gap,) = report_of(repo, repo.commit({"runtime/b.cpp": "long b;"}), build=INSTALL).gaps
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
    report = report_of(app, app.commit(change))
    assert [file for each in report.not_compiled for file in each.files] == files
    assert report.verdict == "uncovered" or not files


def test_build_excuses_only_what_it_compiled(tmp_path):
    app = Scratch.application(tmp_path, APPLICATION)
    head = app.commit({"native/op.c": "long a;", "native/other.c": "long b;"})
    (gap,) = report_of(app, head, build=f"git status; {COMPILE}; {INSTALL}").not_compiled
    assert gap.files == ("native/other.c",)


def test_export_excuses_only_what_it_compiled_even_from_the_cache(tmp_path):
    sample = tmp_path / "net.pte"
    subprocess.run([sys.executable, "-c", EXPORT, sample], check=True)
    settings = f'export = "{COMPILE}; mkdir out; cp {sample} out/net.pte"'
    app = Scratch.application(tmp_path, {**APPLICATION, ".github/drpte.toml": settings})
    head = app.commit({"native/op.c": "long a;", "native/other.c": "long b;"})
    for _ in range(2):
        result = app.drpte("run", "main", head)
        assert (result.status, result.report["verdict"]) == (0, "uncovered")
        assert [gap["files"] for gap in result.report["not_compiled"]] == [["native/other.c"]]


@pytest.mark.parametrize("command", ["cp -r native copy", "grep -r int .", "ls -lR"])
def test_to_copy_or_search_a_folder_is_not_to_compile_it(tmp_path, command):
    app = Scratch.application(tmp_path, APPLICATION)
    with files_read(app.root, ["native/op.c"]) as read:
        subprocess.run(command.split(), cwd=app.root, check=True, capture_output=True)
    assert not read


def test_an_own_package_is_known_whichever_tool_built_it(tmp_path):
    app = Scratch.application(tmp_path, {"a.py": ""})
    info = tmp_path / "site/our_shop-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: our-shop\nVersion: 1\n")
    (info / "direct_url.json").write_text(f'{{"url": "{app.root.as_uri()}"}}')
    install = Install.of(sys.executable, {"PYTHONPATH": str(info.parent)})
    assert install.own_modules(app.repository.commit("main")) == ["our_shop"]
