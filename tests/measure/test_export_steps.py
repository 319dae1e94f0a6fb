"""What happens around an `export` that needs no torch: scoring it, and not running it again."""

import shutil
import socket
import sys

import pytest

from bot.measure.side.evaluation import numbers_in
from tests.scratch import Scratch, tiny_program

SCORED = """
    export = "cp model.bin model.pte"
    evaluate = "test -f model.pte; echo warning >&2; cat scores.json"
    metrics.wer = {better = "lower", tolerance = 0.01}
    metrics.bleu = {better = "higher"}
"""


def application(home, files):
    app = Scratch.application(home, files)
    (app.root / "model.bin").write_bytes(tiny_program())
    app.commit(parent=None)
    app.environ["GITHUB_RUN_ID"] = ""
    return app


def test_a_teams_own_measure(tmp_path):
    scores = 'Loading\n{\n"wer": 0.10, "bleu": 30, "files": 8\n}'
    app = application(tmp_path, {".github/drpte.toml": SCORED, "scores.json": scores})
    result = app.drpte("run", "main", app.commit({"scores.json": '{"wer": 0.12, "bleu": 31}'}))
    severities = {name: f["severity"] for name, f in result.findings("metric_changed").items()}
    assert severities == {"metric:wer": "regressed", "metric:bleu": "changed"}
    assert "- `wer`: 0.1 → 0.12 (lower is better, and the tolerance is 0.01)" in result.comment
    assert "The head has no finite number for `files`." in result.comment

    result = app.drpte("run", "main", app.commit({"scores.json": None}))
    assert (result.status, [gap["kind"] for gap in result.report["gaps"]]) == (
        3,
        ["metric_missing"],
    )
    assert "`evaluate` failed on the head: `exit status 1: cat: scores.json" in result.comment


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ('{"step": 1}\n{"a": 2, "b": NaN, "c": true, "d": "3", "e": 1e999}\ndone', {"a": 2}),
        ('{"a": 1}\n{not json', {"a": 1}),
        ("[1]\n0.5", {}),
    ],
)
def test_only_the_finite_numbers_of_the_last_object_count(text, numbers):
    assert numbers_in(text) == numbers


def base_exports(app):
    """Returns a review that says whether it exported the base, which writes the time."""
    head, stamps = app.commit({"notes.txt": "An edit"}), set()

    def review(*flags, **variables):
        result = app.drpte("run", "main", head, *flags, **variables)
        stamp = result.run("base").companions["stamp"].digest
        is_new = stamp not in stamps
        stamps.add(stamp)
        assert is_new != ("not exported again" in result.comment)
        return is_new

    assert review()
    return review


needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")


@needs_strace
def test_the_base_is_exported_again_only_if_an_input_changed(tmp_path):
    data = tmp_path / "the data"
    (data / "parts").mkdir(parents=True)
    for name in ("é", "linked", "unread"):
        (data / name).write_text("1")
    command = f'date +%N > stamp; cp model.bin model.pte; cat link; cd "{data}"; cat é; ls parts'
    app = application(tmp_path, {".github/drpte.toml": f"export = '{command}'"})
    (app.root / "link").symlink_to(data / "linked")
    app.commit(parent=None)
    review = base_exports(app)
    for name in ("é", "parts/new", "linked", "unread"):
        (data / name).write_text("2")
        assert review() == (name != "unread"), name
    assert review(MODE="1") and review("--fresh")


@needs_strace
def test_an_export_that_uses_the_network_always_runs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; socket.create_connection({server.getsockname()})"
        command = f"date +%N > stamp; cp model.bin model.pte; {sys.executable} fetch.py"
        files = {".github/drpte.toml": f"export = '{command}'", "fetch.py": script}
        assert base_exports(application(tmp_path, files))()
