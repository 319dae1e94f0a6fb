"""What users have stored must open in every later release. Never regenerate these samples."""

import json
from pathlib import Path

from bot.core.acceptance import concerns
from bot.formats.run_file import encode_run, read_run
from bot.github.payloads import Comment, User
from bot.github.state import find_posted
from tests.builders import case, comparison, undelegated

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
