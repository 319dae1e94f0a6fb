"""What users have stored must open in every later release. Never regenerate these samples."""

import json
from pathlib import Path

import pytest

from bot.core.run import Gap
from bot.formats.run_file import encode_run, read_run
from bot.github.acceptance import Acceptance, concerns, key_of
from bot.github.client.payloads import Comment, User
from bot.github.comment_state import find_posted
from bot.github.publish.acceptance_migration import migrated
from tests.builders import case, comparison, run, undelegated
from tests.github.driver import Hub
from tests.stored import accepted_pr

HERE = Path(__file__).parent


def test_a_run_of_format_1_opens_whole():
    file = HERE / "run-1.json"
    assert json.loads(encode_run(read_run(file))) == json.loads(file.read_bytes())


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
def test_an_acceptance_of_format_1_survives_a_rebase_and_covers_no_more(tmp_path, now, check):
    with Hub(tmp_path) as hub:
        number = hub.published(accepted_pr.head(), accepted_pr.base, files=accepted_pr.FILES)
        hub.bot_comments(number)[0]["body"] = (HERE / "comment-1-accepted.md").read_text()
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
