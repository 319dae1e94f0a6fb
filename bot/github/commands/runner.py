"""Carries out the commands in a PR's comments.

A command is done once it has the bot's reaction or reply. Both come after its effect, and every
effect can be repeated, so a job that is killed in between loses nothing and doubles nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from bot.github.client.payloads import Comment, login_of
from bot.github.commands.accept import accept
from bot.github.commands.call import Call, NotDone
from bot.github.commands.label import label
from bot.github.commands.parsing import Command, parse_commands
from bot.github.commands.rerun import rerun
from bot.github.comment_state import CommentState
from bot.github.live_pull import LivePull
from bot.report.escaping import code
from bot.report.templates import render

REPLY_MARKER = "<!-- drpte:reply {} -->"
HANDLERS = {"rerun": rerun, "label": label, "accept": accept}
MAX_COMMENTS_AT_ONCE = 10
MAX_COMMANDS = 5


def commands_in(comment: Comment, prefix: str, bot: str) -> list[Command]:
    if not comment.user or comment.user.type == "Bot" or comment.user.login == bot:
        return []
    commands = parse_commands(comment.body, prefix)
    if prefix.startswith("@"):  # The mentioned account has commands of its own. Leave those to it.
        return [command for command in commands if command.verb in (*HANDLERS, "help")]
    return commands


@dataclass
class CommandRunner:
    pull: LivePull
    state: CommentState
    to_thumb_up: list[int] = field(default_factory=list)  # once the state is saved
    has_more: bool = False  # some commands wait for the next pass

    def carry_out_all(self) -> None:
        bot, prefix = self.pull.settings.github.login, self.pull.settings.github.prefix
        carried_out = 0
        for comment in self.pull.comments:
            commands = commands_in(comment, prefix, bot)
            if not commands or self.pull.has_posted(REPLY_MARKER.format(comment.id)):
                continue
            thumbs = comment.reactions.thumbs_up
            if comment.id <= self.state.obeyed:
                if not thumbs and comment.updated_at == comment.created_at:
                    self.to_thumb_up.append(comment.id)
                continue
            if carried_out == MAX_COMMENTS_AT_ONCE:
                self.has_more = True
                return
            if not (thumbs and bot in self.pull.repository.thumbs_up_from(comment.id)):
                self._answer(comment, commands)
                carried_out += 1
            self.state = replace(self.state, obeyed=comment.id)

    def thumb_up(self) -> None:
        for comment in self.to_thumb_up:
            self.pull.repository.thumb_up(comment)

    def _answer(self, comment: Comment, commands: Sequence[Command]) -> None:
        replies = []
        if comment.updated_at != comment.created_at:
            # Anyone with write access can edit a comment, so its words may not be its author's.
            replies.append("A command in an edited comment does not count. Write a new comment.")
        elif len(commands) > 1 and any(command.verb == "accept" for command in commands):
            # A reply to another command would mark this one done before it is recorded.
            replies.append("Nothing was done: `accept` needs a comment of its own.")
        elif len(commands) > MAX_COMMANDS:
            replies.append(f"Nothing was done: a comment can hold {MAX_COMMANDS} commands at most.")
        else:
            replies += filter(None, (self._carry_out(comment, command) for command in commands))
        if replies:
            self.pull.post_once(REPLY_MARKER.format(comment.id), "\n\n".join(["", *replies]))
        else:
            self.to_thumb_up.append(comment.id)

    def _carry_out(self, comment: Comment, command: Command) -> str:
        """Returns the reply, if a reaction is not enough."""
        if command.verb not in HANDLERS:
            table = render("github/help.md.j2", github=self.pull.settings.github)
            unknown = f"There is no command {code(command.verb, 40)}.\n\n"
            return table if command.verb == "help" else unknown + table
        call = Call(command, comment, self.pull, self.state)
        try:
            HANDLERS[command.verb](call)
        except NotDone as why:
            return f"`{command.verb}` from {code(login_of(comment.user))} was not done: {why}"
        self.state = call.state
        return ""
