"""What the bot remembers about a PR. It lives on the first line of the bot's own comment."""

import base64
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from bot.core.record import Record
from bot.core.report import Verdict
from bot.github.acceptance import Acceptance
from bot.github.client.payloads import Comment, login_of

STATE_FORMAT = 1
MARKER = "<!-- drpte:comment "
STATE_LINE = re.compile(rf"{MARKER}v{STATE_FORMAT} ([A-Za-z0-9+/=]+) -->")
RESULT_START = "\n<!-- drpte:result -->\n"
RESULT_END = "\n<!-- drpte:end -->\n"
MAX_STATE_BYTES = 2**20


class Result(Record, frozen=True):
    key: str  # a digest of everything that the result was computed from
    head: str
    verdict: Verdict
    labels: tuple[str, ...]
    concerns: dict[str, int]
    shown_at: str = ""  # empty in the write that first shows it
    text: str = ""  # read back from the comment's body, so not stored in the state line
    format: int = 1  # of the concerns


class CommentState(Record, frozen=True):
    result: Result | None = None
    acceptance: Acceptance | None = None
    obeyed: int = 0  # the last comment whose commands were carried out
    settled: str = ""  # a digest of the finished runs that the comment shows
    view: str = ""  # a digest of the visible text


@dataclass(frozen=True)
class Posted:
    comment: Comment | None
    state: CommentState
    duplicates: tuple[Comment, ...]


def state_line(state: CommentState) -> str:
    if state.result:
        state = replace(state, result=replace(state.result, text=""))
    packed = zlib.compress(msgspec.json.encode(state, order="sorted"))
    return f"{MARKER}v{STATE_FORMAT} {base64.b64encode(packed).decode()} -->\n"


def find_posted(comments: Iterable[Comment], login: str) -> Posted:
    """Only the very start of a comment by the bot counts, and no outside text can get there."""
    ours = [c for c in comments if login_of(c.user) == login and c.body.startswith(MARKER)]
    if not ours:
        return Posted(None, CommentState(), ())
    return Posted(ours[0], _read_state(ours[0]), tuple(ours[1:]))


def _read_state(comment: Comment) -> CommentState:
    """A damaged state is forgotten. The result is computed again; an acceptance is lost."""
    match = STATE_LINE.match(comment.body)
    try:
        packed = base64.b64decode(match[1] if match else "")
        content = zlib.decompressobj().decompress(packed, MAX_STATE_BYTES)
        state = msgspec.json.decode(content, type=CommentState)
    except (ValueError, zlib.error, msgspec.DecodeError):
        return CommentState()
    body = comment.body.replace("\r\n", "\n")
    text = body.partition(RESULT_START)[2].rpartition(RESULT_END)[0].strip()
    if not state.result or not text:
        return replace(state, result=None)
    shown_at = state.result.shown_at or comment.updated_at
    return replace(state, result=replace(state.result, text=text, shown_at=shown_at))
