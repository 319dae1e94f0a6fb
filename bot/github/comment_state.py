"""What the bot remembers about a PR. It lives on the first line of the bot's own comment."""

import base64
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from bot.core.digests import digest_of
from bot.core.record import Record
from bot.core.report import Verdict
from bot.github.acceptance import Acceptance
from bot.github.client.payloads import Comment, login_of

STATE_FORMAT = 2
MARKER = "<!-- drpte:comment "
STATE_LINE = re.compile(rf"{MARKER}v([12]) ([A-Za-z0-9+/=]+) -->")
FORMAT_1_RESULT = re.compile(r"<!-- drpte:result -->\n(.*)\n<!-- drpte:end -->", re.DOTALL)
MAX_COMMENT = 65_536
CUT = "\n\nThe rest was left out for lack of room."
NOT_RUN = "Not run"  # the title of a note that points at no regression
MAX_STATE_BYTES = 2**20


class LineNote(Record, frozen=True):
    """An annotation on a line that the PR changed."""

    path: str
    line: int
    title: str
    message: str
    more_lines: int = 0


class Result(Record, frozen=True):
    key: str  # a digest of everything that the result was computed from
    head: str
    verdict: Verdict
    labels: tuple[str, ...]
    concerns: dict[str, int]
    shown_at: str = ""  # empty in the write that first shows it
    text: str = ""
    format: int = 1  # of the concerns
    notes: tuple[LineNote, ...] = ()
    url: str = ""  # of the run that has its report
    has_news: bool = True
    is_covered: bool = True  # whether enough of the changed lines ran for a tick


class CommentState(Record, frozen=True):
    result: Result | None = None
    acceptance: Acceptance | None = None
    obeyed: int = 0  # the last comment whose commands were carried out
    settled: str = ""  # a digest of the finished runs that the comment shows
    view: str = ""  # a digest of the visible text
    display: str = ""  # the key of what it shows


@dataclass(frozen=True)
class Posted:
    comment: Comment | None
    state: CommentState
    duplicates: tuple[Comment, ...]

    @property
    def is_intact(self) -> bool:
        """A comment is intact if it still shows what the bot wrote."""
        return bool(self.comment and digest_of(visible_text(self.comment)) == self.state.view)


def state_line(state: CommentState) -> str:
    packed = zlib.compress(msgspec.json.encode(state, order="sorted"))
    return f"{MARKER}v{STATE_FORMAT} {base64.b64encode(packed).decode()} -->\n"


def comment_body(state: CommentState, text: str) -> tuple[CommentState, str]:
    """Returns the state as it is stored, and a body that fits in a comment."""
    # The margin is for the digest, whose length varies once it is compressed.
    text = cut_to(MAX_COMMENT - len(state_line(replace(state, view=""))) - 100, text)
    state = replace(state, view=digest_of(text))
    return state, state_line(state) + text


def cut_to(limit: int, text: str) -> str:
    """Cuts at the end of a line, so that no code span is left open."""
    if len(text) <= limit:
        return text
    return text[: max(0, limit - len(CUT))].rpartition("\n")[0] + CUT


def visible_text(comment: Comment) -> str:
    return comment.body.replace("\r\n", "\n").partition("\n")[2].strip()


def marked(comments: Iterable[Comment], login: str, marker: str, known: int = 0) -> list[Comment]:
    """A marker counts only at the start of the bot's own comment, where no outside text can get.

    `known` is the comment that we last wrote, which is ours even if an edit took its marker.
    """
    by_us = (each for each in comments if login_of(each.user) == login)
    return [each for each in by_us if each.body.startswith(marker) or each.id == known]


def find_posted(comments: Iterable[Comment], login: str, known: int = 0) -> Posted:
    ours = marked(comments, login, MARKER, known)
    if not ours:
        return Posted(None, CommentState(), ())
    return Posted(ours[0], _read_state(ours[0]), tuple(ours[1:]))


def _read_state(comment: Comment) -> CommentState:
    """A damaged state is forgotten. The result is computed again; an acceptance is lost."""
    if not (match := STATE_LINE.match(comment.body)):
        return CommentState()
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(match[2]), MAX_STATE_BYTES)
        state = msgspec.json.decode(content, type=CommentState)
    except (ValueError, zlib.error, msgspec.DecodeError):
        return CommentState()
    if match[1] == "1":
        state = _from_format_1(state, visible_text(comment))
    if not state.result:
        return state
    shown_at = state.result.shown_at or comment.updated_at
    return replace(state, result=replace(state.result, shown_at=shown_at))


def _from_format_1(state: CommentState, visible: str) -> CommentState:
    """Format 1 kept a result's words in the visible text only. They count if that is unedited."""
    between = FORMAT_1_RESULT.search(visible)
    if not (state.result and between and digest_of(visible) == state.view):
        return replace(state, result=None)
    return replace(state, result=replace(state.result, text=between[1].strip()))
