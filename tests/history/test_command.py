"""`drpte history` on real repositories."""

import pytest

from bot.history.branch import DataBranch
from bot.history.clones import commit_url
from bot.history.entries import Conditions, Reading, Snapshot
from tests.history.apps import App
from tests.scratch import tiny_program

MODEL = ("export", "model.pte#0")


@pytest.fixture
def app(tmp_path):
    return App.made(tmp_path)


def record(app, weights):
    readings = {MODEL: Reading("lowered", len(tiny_program(weights)))}
    DataBranch(app.repository).add(Snapshot(app.head, Conditions(), readings))


def test_measure_fills_a_range_and_later_calls_read_it(app, tmp_path):
    count = tmp_path / "count"
    start = app.change("Count", {"library.sh": f"echo >> {count}\n"})
    app.change("Grow", weights=9000)
    app.change("Break", {"library.sh": "false\n"})

    filled = app.json("history", f"{start}..main", "--measure")

    assert [bool(each["trouble"]) for each in filled["commits"]] == [False, False, True]
    [step] = filled["flows"]["export"]["size"]["steps"]
    assert (step["place"], step["change"]) == (1, 8996)
    assert "+8.8 KiB at" in app.call("history", f"{start}..main~1", "--measure").stdout
    assert len(count.read_text()) == 4  # nothing records all that an export reads
    assert app.json("history")["cases"] == filled["cases"]
    assert ">1 failing · incomplete<" in app.call("history", "--format", "badge").stdout


def test_the_branch_is_read_in_the_order_of_the_trunk_as_it_now_is(app):
    record(app, 4)
    app.change("Dropped", weights=9000)
    record(app, 9000)
    app.git("reset", "-q", "--hard", "main~1")
    app.change("Kept", weights=400)
    record(app, 400)
    app.change("Not yet recorded", weights=800)
    found = app.json("history")
    assert [each["subject"] for each in found["commits"]] == ["Add the model", "Kept"]
    assert found["caveats"] == ["The record ends 1 commit before the latest."]


def test_run_takes_creep_from_a_fetched_record(app):
    for weights in (8, 500, 900):
        app.change("Grow", weights=weights)
        record(app, weights)
    app.change("Grow again", weights=1300)
    assert "`model.pte` has crept" in app.drpte("run", "main~1", "main").comment


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "git fetch origin drpte-history"),
        (["--measure"], "needs a range"),
        (["main~1...main"], "Write the range as A..B"),
        (["--flow", "vulkan"], "need --measure"),
        (["main~1..main", "--measure", "--suite", "nowhere"], "There is no suite"),
    ],
)
def test_bad_input_is_named(app, arguments, words):
    done = app.call("history", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_commits_link_to_the_remote_without_its_credentials(app):
    expected = {
        "git@example.com:team/app.git": "https://example.com/team/app/commit/",
        "ssh://git@example.com:22/team/app": "https://example.com/team/app/commit/",
        "https://me:secret@example.com:8443/team/app/": "https://example.com:8443/team/app/commit/",
        "/srv/app.git": "",
        "javascript://example.com/%0aalert(1)": "",
        "https://[": "",
    }
    for remote, url in expected.items():
        app.git("config", "remote.origin.url", remote)
        assert commit_url(app.repository) == url
