"""What users have stored must open in every later release. Never regenerate these samples."""

import json
from pathlib import Path

import pytest

from bot.core.errors import InputError
from bot.core.run import Gap
from bot.formats.run_file import encode_run, read_run
from bot.github.acceptance import Acceptance, concerns, key_of
from bot.github.client.payloads import Comment, User
from bot.github.comment_state import find_posted
from bot.github.jobs.plan_files import Plan, decode
from bot.github.publish.acceptance_migration import migrated
from bot.tasks.outputs import report_json
from tests.builders import case, comparison, run, undelegated
from tests.github.driver import ONE_JOB, Hub, failing
from tests.github.test_doctor import install_soundly, run_doctor
from tests.stored import accepted_pr

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["run-1.json", "review-1/base.json", "review-1/head.json"])
def test_a_run_of_format_1_opens_whole(name):
    old, migrated = json.loads((HERE / name).read_bytes()), read_run(HERE / name)
    reads, ran = old.pop("reads"), old.pop("ran", {})
    new = json.loads(encode_run(migrated))
    usage = new.pop("usage")
    assert new == old | {"schema": 2}
    assert (usage["paths"], usage["listed"]) == (reads["paths"], reads["listed"])
    assert {path: list(blocks) for path, blocks in migrated.usage.ran.items()} == ran


def test_two_runs_of_format_1_give_the_report_that_they_gave():
    base, head = (read_run(HERE / f"review-1/{side}.json") for side in ("base", "head"))
    now = json.loads(report_json(comparison(base, head)))
    assert now == json.loads((HERE / "review-1/report.json").read_bytes())
    assert head.usage.users(("library.py", "width")) == {head.cases[0].test}


def test_an_acceptance_of_format_1_still_covers_its_regression():
    body = (HERE / "comment-1.md").read_text()
    comment = Comment(id=1, body=body, user=User(login="bot"), created_at="", updated_at="")
    state = find_posted([comment], "bot").state
    assert (state.obeyed, state.acceptance.reason) == (42, "a known trade-off")
    assert state.acceptance.covers(concerns(comparison([case()], [undelegated()]), "patch"))


@pytest.mark.parametrize(
    ("now", "check"),
    [({}, "success"), ({"max_error": 9000.0}, "failure"), ({"error": "IndexError"}, "failure")],
)
@pytest.mark.parametrize("sample", ["comment-1-accepted.md", "comment-2-accepted.md"])
def test_a_stored_acceptance_survives_a_rebase_and_covers_no_more(tmp_path, sample, now, check):
    with Hub(tmp_path) as hub:
        number = hub.published(accepted_pr.head(), accepted_pr.base, files=accepted_pr.FILES)
        hub.bot_comments(number)[0]["body"] = (HERE / sample).read_text()
        for round_ in range(2):
            hub.push(number, accepted_pr.FILES, hub.commit("main", {"other.py": str(round_)}))
            hub.finish(number, accepted_pr.head(**now), accepted_pr.base)
            hub.deliver()
            assert hub.check(number) == check


def test_a_gap_accepted_in_format_1_survives_new_words():
    words = "Shard 2 (out of 4) gave no result."
    old = Acceptance("maintainer", "why", {key_of("lost_shard", "", words, "patch"): 1})

    def is_covered(detail, patch="patch"):
        compared = comparison([case()], run(case(), gaps=(Gap("lost_shard", detail),)))
        return migrated(old, f"- {words}\n", compared, patch).covers(concerns(compared, patch))

    assert is_covered("No result came from shard 2 of 4.")
    assert not is_covered("No result came from shard 3 of 4.")
    assert not is_covered(words, "another patch")


def test_the_text_of_a_format_1_comment_counts_only_if_it_is_unedited():
    def result(body):
        comment = Comment(id=1, body=body, user=User(login="bot"), created_at="", updated_at="")
        return find_posted([comment], "bot").state.result

    body = (HERE / "comment-1-accepted.md").read_text()
    assert "❌" in result(body.replace("\n", "\r\n")).text
    assert result(body.replace("❌", "✅")) is None


def test_a_plan_of_format_1_opens():
    assert decode((HERE / "plan-1.json").read_bytes(), Plan, "plan").jobs == [(0, 1)]


def test_the_first_workflows_still_post_and_are_told_the_one_step_that_adds_the_status(
    tmp_path, capsys
):
    with Hub(tmp_path) as hub:
        number = hub.open_pull()
        hub.finish(number, failing)
        hub.upload(
            hub.push_event(), "drpte-cursor", {"a.json": (HERE / "cursor-1.json").read_text()}
        )
        hub.denied = {"statuses"}
        with pytest.raises(InputError, match="failed on 1"):
            hub.tick()
        assert "drpte init --force" in capsys.readouterr().out
        assert "1 New Failure" in hub.heading(number)
        assert (hub.check(number), hub.labels_of(number)) == ("failure", {"drpte: new-failures"})

        new = install_soundly(hub)
        old = {f".github/workflows/{f.name}": f.read_text() for f in HERE.glob("workflows-1/*")}
        hub.commit("main", old)
        assert "lacks `statuses: write`" in run_doctor(hub).output
        hub.commit("main", {path: new[path] for path in old})
        assert run_doctor(hub).exit_code == 0
        hub.configure(ONE_JOB)
        hub.denied = set()
        hub.tick()
        assert hub.status(number) == "failure"
