"""`build` on a small C project of our own, with a real compiler and a real ccache."""

import subprocess
import time
from contextlib import ExitStack

import pytest

from bot.core.errors import InputError
from bot.core.run import Selection
from bot.core.settings import Settings
from bot.measure.env.builds import SOURCE
from bot.measure.env.target import have_other_binaries
from bot.measure.env.targets import resolve_targets
from bot.system.host import Host
from tests.measure.sides import write_wheel
from tests.programs import needs
from tests.scratch import DRPTE, Scratch, tiny_program

pytestmark = needs("cc", "ccache", "cmake", "make")

FILES = {
    "exir/a.py": "",
    "backends/b.py": "",
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        project(answer C)
        add_executable(answer runtime/main.c runtime/other.c)
        target_include_directories(answer PRIVATE runtime/first runtime/second)
        target_link_options(answer PRIVATE -s)
    """,
    "runtime/main.c": """
        #include <answer.h>
        int other(void);
        int main(void) { return ANSWER + other(); }
    """,
    "runtime/other.c": "int other(void) { return 0; }",
    "runtime/second/answer.h": "#define ANSWER 1",
    "runtime/first/unrelated.h": "",
}
COMPILE = "cmake -B out; CCACHE_STATSLOG=$PWD/stats make -C out"


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    wheels = tmp_path_factory.mktemp("wheels")
    for name in ("executorch", "torch", "pytest"):
        write_wheel(wheels, name, "1.0")
    return f"pip install --no-index -f {wheels} executorch torch pytest > pip.log"


def built(repo, *revisions, progress=lambda *_: None, **settings):
    host = Host(repo.root, repo.home / "cache", repo.environ, progress=progress)
    with ExitStack() as stack:
        selection = Selection(("xnnpack",), ("operators",))
        return resolve_targets(revisions, selection, Settings(**settings), host, stack)


def source(target):
    return target.build_folder / SOURCE


def answer(target):
    return subprocess.run([source(target) / "out/answer"]).returncode


@pytest.fixture(scope="module")
def project(tmp_path_factory, install):
    repo = Scratch.application(tmp_path_factory.mktemp("project"), FILES)
    return repo, f"{install}; {COMPILE}"


def test_a_rebuild_compiles_what_changed_and_installs_only_executorch(project):
    repo, command = project
    edit, steps = {"runtime/other.c": "int other(void) { return 2; }"}, []
    base, head = built(
        repo, "main", repo.commit(edit), build=command, progress=lambda *a: steps.append(a)
    )
    assert (answer(base), answer(head), base.built, head.built) == (1, 3, True, True)
    results = (source(head) / "stats").read_text().split()
    assert (results.count("direct_cache_hit"), results.count("cache_miss")) == (1, 1)
    assert "Successfully installed executorch-1.0\n" in (source(head) / "pip.log").read_text()
    assert steps[0][0].startswith("building")
    symbols = subprocess.check_output(["nm", source(head) / "out/answer"], text=True)
    assert " other\n" in symbols


def test_a_python_only_pr_runs_on_the_build_and_compiles_nothing(project):
    repo, command = project
    [base], steps = built(repo, "main", build=command), []
    head = repo.commit({"exir/a.py": "a = 1"}, append={"runtime/other.c": " // why"})
    both = built(repo, "main", head, build=command, progress=lambda *step: steps.append(step))
    assert [(each.install.python, each.built) for each in both] == [(base.install.python, True)] * 2
    assert steps == []


@pytest.mark.parametrize("header", ["runtime/second/answer.h", "runtime/first/answer.h"])
def test_no_stale_object_stands_for_a_header_that_changed_or_is_now_hidden(project, header):
    repo, command = project
    _, head = built(repo, "main", repo.commit({header: "#define ANSWER 7"}), build=command)
    assert answer(head) == 7


@pytest.mark.parametrize(
    ("files", "edit"),
    [
        ({}, {"Makefile": "all:\n\techo '#define ANSWER 7' > runtime/first/answer.h"}),
        (
            {"runtime/value.mac": ".long 1", "runtime/first/answer.h": "extern int ANSWER;"},
            {"runtime/value.mac": ".long 7"},
        ),
    ],
    ids=["generated header", "assembler's include"],
)
def test_a_file_that_is_no_native_code_can_call_for_a_build(tmp_path, install, files, edit):
    assembly = '.data\n.globl ANSWER\nANSWER:\n.include "runtime/value.mac"\n'
    files = {"Makefile": "all:", "runtime/value.mac": "", "runtime/value.S": assembly, **files}
    repo = Scratch.application(tmp_path, FILES | files)
    objects = (
        "for f in main.c other.c value.S; do cc -Iruntime/first -Iruntime/second -c runtime/$f"
    )
    command = f"{install}; make; {objects}; done; mkdir out; cc *.o -o out/answer"
    sides = built(repo, "main", repo.commit(edit), build=command)
    assert list(map(answer, sides)) == [1, 7]
    [unread] = built(repo, repo.commit({"tools/unread.sh": "exit 1"}), build=command)
    assert unread.build_folder == sides[0].build_folder


def test_a_variable_that_steers_the_build_is_part_of_its_key(tmp_path, install):
    repo = Scratch.application(tmp_path, FILES | {"Makefile": "all:\n\techo $(LOGGING)"})
    folders = []
    for variables in ({}, {"UNUSED": "1"}, {"CFLAGS": "-O1"}, {"LOGGING": "1"}):
        repo.environ = {**Scratch(repo.root, repo.home).environ, **variables}
        folders.append(built(repo, "main", build=f"{install}; make")[0].build_folder)
    assert (folders[0] == folders[1], len(set(folders))) == (True, 3)


def test_a_failed_build_gives_its_first_error_with_file_and_line(project):
    repo, command = project
    broken = repo.commit({"runtime/other.c": "\nint other(void) { return nothing; }\nint = ;"})
    _, head = built(repo, "main", broken, build=command)
    assert head.build_error.startswith("the build failed: runtime/other.c:2: ")
    assert "nothing" in head.build_error


def test_a_build_has_a_time_limit_and_shows_its_progress(tmp_path):
    repo, steps = Scratch.application(tmp_path, FILES), []
    settings = {"build": "echo '[3/40] Building'; sleep 60", "build_timeout": 3}
    [side] = built(repo, "main", progress=lambda *step: steps.append(step[1:]), **settings)
    assert "no result after 3 s" in side.build_error
    assert (3, 40) in steps


def test_an_edited_build_script_is_built_again_with_packages_of_its_own(tmp_path, install):
    repo = Scratch.application(tmp_path, FILES | {"tools/make": f"{install}; {COMPILE}"})
    head = repo.commit({"tools/make": install.replace(" torch", "")})
    base, head = built(repo, "main", head, build="sh tools/make")
    assert (base.build_error, head.build_error) == ("", "the build did not install torch")


def test_a_build_that_writes_through_a_shared_package_spoils_no_other(tmp_path, install):
    repo = Scratch.application(tmp_path, FILES)
    patch = "grep -q patch runtime/other.c || exit 0; "
    patch += 'cd "$VIRTUAL_ENV"/lib/*/*/torch; echo 1 >version.py'
    head, command = repo.commit({"runtime/other.c": "int patch;"}), f"{install}; {patch}"
    with pytest.raises(InputError, match="Run again"):
        built(repo, "main", head, build=command)
    sides = built(repo, "main", head, build=command)
    files = [each.install.package.parent / "torch/version.py" for each in sides]
    assert [file.read_text() for file in files] == ["", "1\n"]


def test_a_killed_build_is_started_afresh(tmp_path, install):
    marker = tmp_path / "started"
    command = (
        f"{install}; test ! -e half; touch half; test -e {marker} || (touch {marker}; sleep 99)"
    )
    repo = Scratch.application(tmp_path, FILES | {".github/drpte.toml": f"build = '{command}'"})
    arguments = [DRPTE, "measure", "main", "-o", tmp_path / "run.json"]
    with subprocess.Popen(arguments, cwd=repo.root, env=repo.environ) as process:
        while not marker.exists() and process.poll() is None:
            time.sleep(0.1)
        process.kill()
    host = Host(repo.root, tmp_path / "cache/drpte", repo.environ)
    with ExitStack() as stack:
        [side] = resolve_targets(
            ["main"], Selection(("xnnpack",)), Settings(build=command), host, stack
        )
    assert not side.build_error
    assert len(list(host.cache.glob("builds/*/venv"))) == 1


def test_an_applications_binaries_are_sized(tmp_path):
    settings = """
        export = "cp model.bin model.pte; mkdir out; cc -shared -g op.c -o out/a.so.$(wc -c <op.c)"
        binaries = ["./out/*.so"]
    """
    app = Scratch.application(tmp_path, {".github/drpte.toml": settings, "op.c": "int op = 1;"})
    (app.root / "model.bin").write_bytes(tiny_program())
    base = app.commit(parent=None)
    assert app.drpte("run", base, base).report["findings"] == []
    result = app.drpte(
        "run", base, app.commit(append={"op.c": "char table[9000] = {1};"}, parent=base)
    )
    assert result.findings("binary_grew")["out/a.so#0"]["ops"]["table"] == 9000
    assert (result.status, result.report["gaps"]) == (1, [])
    (app.root / ".github/drpte.toml").write_text(settings.replace("*.so", "*.dylib"))
    assert [gap["kind"] for gap in app.drpte("run", base, base).report["gaps"]] == ["file_missing"]


@pytest.mark.parametrize(
    ("base", "head", "releases"),
    [
        (("1.5.0", "_portable_lib"), ("1.5.0", "_C"), ["1.4.1", "active"]),
        (("1.5.0", "_C"), ("1.6.0a0", "_C"), ["active", "active"]),
        (("1.9.0a0", "_C"), ("1.9.0a0", "_C"), ["1.7.2", "1.7.2"]),
    ],
)
def test_with_no_build_each_commit_gets_the_wheel_that_suits_it(tmp_path, base, head, releases):
    def files(version, extension):
        bindings = f"from executorch.extension.pybindings.{extension} import *"
        return {"version.txt": version + "\n", "extension/pybindings/portable_lib.py": bindings}

    wheels = tmp_path / "wheels"
    for release in (
        "executorch 1.4.0",
        "executorch 1.4.1",
        "executorch 1.7.2",
        "executorch 2.0.0",
        "torch 2.13.0",
        "pytest 9",
    ):
        write_wheel(wheels, *release.split())
    repo = Scratch.application(tmp_path, FILES | files(*base))
    (wheels / "index").mkdir()
    repo.environ = {k: v for k, v in repo.environ.items() if not k.startswith("UV_")}
    repo.environ |= {"UV_FIND_LINKS": str(wheels), "UV_DEFAULT_INDEX": (wheels / "index").as_uri()}
    sides = built(repo, "main", repo.commit(files(*head) | {"a": ""}))
    is_active = [not each.install.python.is_relative_to(tmp_path) for each in sides]
    found = [
        "active" if active else each.install.versions["executorch"]
        for each, active in zip(sides, is_active, strict=True)
    ]
    assert found == releases
    assert not have_other_binaries(sides)
