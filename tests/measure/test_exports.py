"""A team's own export command, and the `build` command that gives a commit its environment."""

import sysconfig

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

EXPORT = """
    import pathlib, torch
    from executorch.exir import to_edge
    from shape import WIDTH

    program = torch.export.export(torch.nn.Linear(4, WIDTH), (torch.ones(1, 4),))
    pathlib.Path("out").mkdir()
    pathlib.Path("out/net.pte").write_bytes(to_edge(program).to_executorch().buffer)
"""
SETTINGS = """
    export = "python export.py"
    budgets = {"out/net.pte" = "10 KiB"}
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    files = {".github/drpte.toml": SETTINGS, "export.py": EXPORT, "old.pte": "x"}
    files["lib/shape.py"] = "WIDTH = 4"
    app = Scratch.application(tmp_path_factory.mktemp("export"), files)
    app.environ["PYTHONPATH"] = str(app.root / "lib")  # which must come to mean each commit's
    return app


def test_exported_files_feed_sizes_and_budgets(app):
    result = app.drpte("run", "main", app.commit({"lib/shape.py": "WIDTH = 1000"}))
    assert result.status == 1
    assert result.findings("size_grew").keys() == {"out/net.pte#0"}
    assert result.findings("over_budget").keys() == {"out/net.pte#0"}
    assert not (app.root / "out").exists()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("raise SystemExit('no weights')", "no weights"),
        ("pass", "wrote no .pte"),
        ("open('net.pte', 'w').write('junk')", "net.pte"),
    ],
)
def test_an_export_that_ships_nothing_is_a_failure(app, script, words):
    result = app.drpte("run", "main", app.commit({"export.py": script}))
    assert result.status == 1
    assert words in result.cases("head")["export command#0"].error
    assert result.findings("new_failure")


def test_native_changes_are_built_once_for_each_side(executorch, tmp_path):
    # Stands in for an hour of compiling: the new environment sees this one's packages.
    script = f"""
        cat runtime/core/answer.cpp >> {tmp_path}/builds
        test "$(basename "$PWD")" = executorch
        grep -qv broken runtime/core/answer.cpp
        cd "$VIRTUAL_ENV"/lib/python*/site-packages
        echo {sysconfig.get_path("purelib")} > packages.pth
    """
    files = {".github/drpte.toml": 'build = "sh -e build.sh"', "build.sh": script}
    base = executorch.commit({**files, "runtime/core/answer.cpp": "base\n"})
    head = executorch.commit({"runtime/core/answer.cpp": "head\n"}, parent=base)
    broken = executorch.commit({"runtime/core/answer.cpp": "broken\n"}, parent=base)
    selection = ["--flow", "portable", "-k", "test_relu_dtype"]

    result = executorch.drpte("run", base, head, *selection)
    assert (result.report["verdict"], result.report["gaps"]) == ("clean", [])
    assert all(result.run(side).flows["portable"].built for side in ("base", "head"))

    result = executorch.drpte("run", base, broken, *selection)
    assert result.findings("new_failure").keys() == {"flow:portable"}
    assert (tmp_path / "builds").read_text().split() == ["base", "head", "broken"]

    result = executorch.drpte("run", broken, head, *selection)
    assert (result.status, result.report["gaps"][0]["kind"]) == (3, "no_base_result")
