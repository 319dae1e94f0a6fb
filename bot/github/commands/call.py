"""What a command's handler is given: the command, its comment, the PR and the bot's state."""

from dataclasses import dataclass

from bot.github.client.payloads import Comment, login_of
from bot.github.commands.parsing import Command
from bot.github.comment_state import CommentState
from bot.github.live_pull import LivePull


class NotDone(Exception):
    """A command was refused. The message gives the reason, in Markdown."""


@dataclass
class Call:
    command: Command
    comment: Comment
    pull: LivePull
    state: CommentState  # a command may replace it

    def require_write(self, *, or_author: bool) -> None:
        login = login_of(self.comment.user)
        if or_author and login == login_of(self.pull.data.user):
            return
        allowed = self.pull.repository.can_write(login)
        if allowed is None:
            raise NotDone("the bot's token could not check for write access.")
        if not allowed:
            author = "the PR's author and " if or_author else ""
            raise NotDone(f"it is for {author}those with write access.")

    def add_labels(self, names: set[str]) -> None:
        """Skips a label that was added since the comment, even if it has come off again."""
        pull, since = self.pull, self.comment.created_at
        pull.add_labels({name for name in names if max(pull.times_added(name), default="") < since})
