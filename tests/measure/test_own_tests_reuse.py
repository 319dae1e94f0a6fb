"""A team's tests can do anything, so their results stand only for inputs seen to be the same."""

import json
import py_compile
import subprocess

import pytest

from bot.measure.side.outside import is_unchanged
from tests.scratch import DRPTE, Scratch

pytestmark = pytest.mark.suite

SETTINGS = {".github/drpte.toml": 'suites = ["tests"]\nreruns = 0'}
MODELS = """
    import os
    from collections import OrderedDict
    from torch.nn import Linear, Tanh

    def width():
        return 4
"""
TESTS = """
    import os, pathlib, pickle, torch
    from models import *

    def test_pickle():
        assert pickle.loads(b"cmodels\\nOrderedDict\\n.")

    def test_star():
        assert globals()["Ta" + "nh"]

    class Traced(torch.nn.Module):
        def forward(self, x):
            return x.relu() if os.getenv("ACTIVATION") else x + 1

    def test_traced(test_runner):
        test_runner.lower_and_run_model(Traced(), (torch.ones(2),))

    def test_layer(test_runner):
        rows = int(pathlib.Path(os.environ["CHECKPOINT"]).read_text())
        columns = width() if os.environ.get("WIDE") else 4
        test_runner.lower_and_run_model(Linear(rows, columns), (torch.ones(1, rows),))
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    app = Scratch.application(home, SETTINGS | {"models.py": MODELS, "tests/test_it.py": TESTS})
    app.checkpoint = home / "checkpoint"
    app.checkpoint.write_text("4")
    app.environ["CHECKPOINT"] = str(app.checkpoint)
    return app


def test_an_import_that_looks_unused_is_not_taken_for_unused(app):
    text = MODELS.replace(", Tanh", "").replace("from collections import OrderedDict", "")
    result = app.drpte("run", "main", app.commit({"models.py": text}))
    assert result.findings("new_failure").keys() == {"test_pickle#0", "test_star#0"}


def test_another_value_of_a_variable_is_another_input(app):
    head = app.commit({"models.py": MODELS.replace("return 4", "return 900")})
    assert not app.drpte("run", "main", head).findings("size_grew")
    again = app.drpte("run", "main", head, UNRELATED="1")
    assert [again.run(side).reused_cases for side in ("base", "head")] == [4, 0]
    assert again.cases("head")["test_traced#0"].outcome == "passed"
    assert app.drpte("run", "main", head, WIDE="1").findings("size_grew").keys() == {"test_layer#0"}
    assert "$ACTIVATION" in again.run("head").usage.outside


def test_a_changed_checkpoint_is_put_on_no_commit_of_a_history(app):
    def sizes(span):
        command = [DRPTE, "history", span, "--measure", "--format", "json"]
        output = subprocess.check_output(command, cwd=app.root, env=app.environ)
        return json.loads(output)["flows"]["xnnpack"]["size"]

    first = app.commit({"README.md": "One"})
    small = sizes(f"main..{first}")
    app.checkpoint.write_text("900")
    large = sizes(f"main..{app.commit({'README.md': 'Two'}, parent=first)}")
    assert large != small and not large["steps"]


def test_what_cannot_be_seen_or_written_down_is_never_stored(tmp_path):
    tests = """
        import multiprocessing, os, socket

        def test_child():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply_async(abs, [-1]).get(60) == 1

        def test_server():
            with socket.create_server(("127.0.0.1", 0)) as server:
                socket.create_connection(server.getsockname()).close()

        def test_native_reader():
            import PIL.Image

        def test_library():
            import ctypes
            ctypes.CDLL("libm.so.6")

        def test_every_variable():
            assert dict(os.environ)

        def test_secret():
            assert os.environ["HUB_TOKEN"]
    """
    app = Scratch.application(tmp_path, SETTINGS | {"tests/test_it.py": tests})
    for test in ("child", "server", "native_reader", "library", "every_variable", "secret"):
        run = app.drpte("measure", "main", "-k", test, HUB_TOKEN="hunter2hunter2").run("head")
        assert ([case.outcome for case in run.cases], run.usage.outside) == (["passed"], None), test
    assert not list(tmp_path.glob("cache/drpte/runs/*"))
    docs = app.drpte("run", "main", app.commit({"words.md": "Hi"}), "-k", "native_reader")
    assert docs.run("head").reused_cases == 0


def test_a_native_reader_that_a_teams_flow_imports_is_seen_too(tmp_path):
    flow = """
        import dataclasses, PIL.Image
        from executorch.backends.test.suite.flows.portable import PORTABLE_TEST_FLOW
        FLOW = dataclasses.replace(PORTABLE_TEST_FLOW, name="ours")
    """
    settings = 'suites = ["tests"]\nflows = ["ours"]\n[flow.ours]\ndefine = "ours:FLOW"'
    files = {
        ".github/drpte.toml": settings,
        "ours.py": flow,
        "tests/test_it.py": "def test_it(): pass",
    }
    run = Scratch.application(tmp_path, files).drpte("measure", "main").run("head")
    assert (run.flows["ours"].error, run.usage.outside) == ("", None)


def test_an_outside_file_is_seen_however_it_is_reached(tmp_path):
    names = "linked/a", "temporary/b", "other/site-packages/c", "native/d", "code/e.py", "f.pte"
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1")
    py_compile.compile(tmp_path / "code/e.py")
    tests = f"""
        import contextlib, importlib.machinery, pathlib, torch, types
        from executorch.extension.pybindings.portable_lib import _load_for_executorch

        def test_reads(tmp_path):
            assert pathlib.Path("checkpoints/a").read_text()
            (tmp_path / "link").symlink_to("{tmp_path}/temporary")
            assert (tmp_path / "link/b").read_text()
            assert pathlib.Path("{tmp_path}/other/site-packages/c").read_text()
            assert len(torch.UntypedStorage.from_file("{tmp_path}/native/d", nbytes=1))
            loader = importlib.machinery.SourceFileLoader("e", "{tmp_path}/code/e.py")
            loader.exec_module(types.ModuleType("e"))
            with contextlib.suppress(RuntimeError):
                _load_for_executorch("{tmp_path}/f.pte")
    """
    app = Scratch.application(tmp_path, SETTINGS | {"tests/test_it.py": tests})
    (app.root / "checkpoints").symlink_to(tmp_path / "linked")
    base = app.commit({"README.md": "Hello"})
    head = app.commit({"README.md": "Hi"}, parent=base)
    result = app.drpte("run", base, head, PYTHONPATH=str(tmp_path / "other/site-packages"))
    run = result.run("head")
    assert run.reused_cases == 1
    assert [case.outcome for case in run.cases] == ["passed"]
    assert all(any(seen.endswith(name) for seen in run.usage.outside) for name in names)


def test_what_is_read_for_a_test_counts_whoever_reads_it(tmp_path):
    library = "import os, pytest\n@pytest.fixture\ndef width():\n    return os.getenv(Name.W)"
    library += "\nimport enum\nclass Name(str, enum.Enum):\n    W = 'WIDTH'"
    (tmp_path / "library").mkdir()
    (tmp_path / "library/fixtures.py").write_text(library)
    (link := tmp_path / "latest").symlink_to("v1")
    tests = f"""
        import os, pytest
        from fixtures import width

        @pytest.mark.skipif("os.getenv('QUICK')", reason="It is slow.")
        def test_it(width):
            assert os.readlink("{link}")
            assert all(entry.stat().st_size for entry in os.scandir("prompts"))
    """
    files = {"tests/test_it.py": tests, "prompts/a.md": "Hi", "README.md": "Hi"}
    app = Scratch.application(tmp_path, SETTINGS | files)
    run = app.drpte("measure", "main", PYTHONPATH=str(tmp_path / "library")).run("head")
    assert "prompts/a.md" in run.usage.paths and "README.md" not in run.usage.paths
    states = {n: s for n, s in run.usage.outside.items() if n in ("$WIDTH", "$QUICK", str(link))}
    assert len(states) == 3 and is_unchanged(states, {})
    link.unlink()
    link.symlink_to("v2")
    assert not is_unchanged(states, {})


def test_what_no_record_can_see_does_not_hide_a_prs_failure(tmp_path):
    tests = """
        import importlib.machinery, time, library

        def test_zone():
            assert library.ANY_ZONE or time.timezone == 0

        def test_no_plugin():
            assert not importlib.machinery.PathFinder.find_spec("extra", ["plugins"])
    """
    files = {"tests/test_it.py": tests, "library.py": "ANY_ZONE = True", "plugins/first.py": ""}
    app = Scratch.application(tmp_path, SETTINGS | files)
    head = app.commit({"library.py": "ANY_ZONE = False"})
    assert not app.drpte("run", "main", head, TZ="UTC").findings("new_failure")
    plugin = app.drpte("run", "main", app.commit({"plugins/extra.py": ""}), TZ="UTC")
    assert plugin.findings("new_failure").keys() == {"test_no_plugin#0"}
    assert app.drpte("run", "main", head, TZ="JST-9").findings("new_failure").keys() == {
        "test_zone#0"
    }
