"""Carries out the commands in a PR's comments.

A command is done once it has the bot's reaction or reply. Both come after its effect, and every
effect can be repeated, so a job that is killed in between loses nothing and doubles nothing.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from bot.github import labels
from bot.github.acceptance import Acceptance
from bot.github.commands.parsing import Command, parse_commands
from bot.github.client.payloads import Comment, login_of
from bot.github.live_pull import LivePull
from bot.github.comment_state import CommentState
from bot.report.templates import environment
from bot.report.escaping import code, plain

REPLY = re.compile(r"<!-- drpte:reply (\d+) -->")
VERBS = ("rerun", "label", "accept", "help")
MAX_COMMENTS_AT_ONCE = 10
MAX_COMMANDS = 5
MAX_ARGUMENTS = 10
MAX_REASON = 300


class NotDone(Exception):
    """Says why not, in Markdown."""


def commands_in(comment: Comment, prefix: str, bot: str) -> list[Command]:
    if not comment.user or comment.user.type == "Bot" or comment.user.login == bot:
        return []
    commands = parse_commands(comment.body, prefix)
    # A mention is shared with the account that it names, which has commands of its own.
    return [command for command in commands if command.verb in VERBS or prefix[0] != "@"]


@dataclass
class CommandRunner:
    pull: LivePull
    state: CommentState
    to_thank: list[int] = field(default_factory=list)  # once the state is saved
    more: bool = False

    def __post_init__(self) -> None:
        self._repository = self.pull.repository
        self._github = self.pull.settings.github

    def carry_out_all(self, comments: Sequence[Comment]) -> None:
        bot = self._github.login
        replies = (REPLY.match(each.body) for each in comments if login_of(each.user) == bot)
        answered = {int(match[1]) for match in replies if match}
        carried_out = 0
        for comment in comments:
            commands = commands_in(comment, self._github.prefix, bot)
            if not commands or comment.id in answered:
                continue
            thumbs = comment.reactions.thumbs_up
            if comment.id <= self.state.obeyed:
                if not thumbs and comment.updated_at == comment.created_at:
                    self.to_thank.append(comment.id)
                continue
            if carried_out == MAX_COMMENTS_AT_ONCE:
                self.more = True
                return
            if not (thumbs and bot in self._repository.thumbs_up_from(comment.id)):
                self._answer(comment, commands)
                carried_out += 1
            self.state = replace(self.state, obeyed=comment.id)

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
            body = "\n\n".join([f"<!-- drpte:reply {comment.id} -->", *replies])
            self._repository.add_comment(self.pull.number, body)
        else:
            self.to_thank.append(comment.id)

    def _carry_out(self, comment: Comment, command: Command) -> str:
        """Returns the reply, if a reaction is not enough."""
        handlers: dict[str, Callable[[Comment, Command], None]] = {
            "rerun": self._rerun,
            "label": self._label,
            "accept": self._accept,
        }
        if command.verb not in handlers:
            unknown = f"There is no command {code(command.verb, 40)}.\n\n" * (
                command.verb != "help"
            )
            template = environment().get_template("github/help.md.j2")
            return unknown + template.render(github=self._github)
        try:
            handlers[command.verb](comment, command)
        except NotDone as why:
            return f"`{command.verb}` from {code(login_of(comment.user))} was not done: {why}"
        return ""

    def _require_write(self, comment: Comment, *, or_author: bool) -> None:
        login = login_of(comment.user)
        if or_author and login == login_of(self.pull.data.user):
            return
        allowed = self._repository.can_write(login)
        if allowed is None:
            raise NotDone("the bot's token could not check for write access.")
        if not allowed:
            author = "the PR's author and " * or_author
            raise NotDone(f"it is for {author}those with write access.")

    def _rerun(self, comment: Comment, command: Command) -> None:
        self._require_write(comment, or_author=True)
        flows = {labels.PREFIX + flow.lower(): flow for flow in command.arguments}
        known = labels.flows_by_label(self.pull.settings)
        if unknown := flows.keys() - known.keys():
            names = ", ".join(map(code, known.values()))
            raise NotDone(f"{code(flows[min(unknown)], 60)} is not one of the flows: {names}.")
        if self.pull.skipped_by:
            raise NotDone(f"the PR has `{labels.SKIP}`.")
        if not self.pull.runs:
            conflict = ", since the PR has a merge conflict" * (self.pull.data.mergeable is False)
            raise NotDone(
                f"this commit has no run to repeat{conflict}. Push a commit to start one."
            )
        for run in self.pull.runs.values():
            if obstacle := self.pull.why_not_rerun(run):
                raise NotDone(f"{obstacle}. Push a commit to start a new one.")
        self._add_once({labels.RERUN, *flows}, comment)

    def _label(self, comment: Comment, command: Command) -> None:
        self._require_write(comment, or_author=True)
        names = command.arguments
        if any(name.endswith(":") for name in names):
            names = [name.strip() for name in command.text.split(",")]  # typed with no quotes
        if not 0 < len(names) <= MAX_ARGUMENTS:
            raise NotDone(f'name 1 to {MAX_ARGUMENTS} labels, as in `label "release notes: none"`.')
        found = set()
        for name in names:
            if not labels.may_be_requested(name, self.pull.settings):
                allowed = ", ".join(map(code, self._github.allowed_labels)) or "none"
                raise NotDone(f"{code(name, 60) or 'that'} may not be added. Allowed: {allowed}.")
            if not (existing := self._repository.label(name)):
                raise NotDone(f"the repository has no label {code(name, 60)}.")
            found.add(existing)
        self._add_once(found, comment)

    def _add_once(self, names: set[str], comment: Comment) -> None:
        """A label may have come and gone while the command could not be marked as done."""
        since = comment.created_at
        self.pull.add_labels({name for name in names if not self.pull.was_added(name, since)})

    def _accept(self, comment: Comment, command: Command) -> None:
        self._require_write(comment, or_author=False)
        shown = self.state.result
        if not command.text:
            raise NotDone("give a reason, as in `accept the new kernel needs the padding`.")
        if not shown or not shown.concerns:
            raise NotDone("no regression or gap is shown.")
        if shown.shown_at > comment.created_at:
            raise NotDone("the result changed after you wrote. Read it, and accept again.")
        reason = plain(command.text)[:MAX_REASON]
        acceptance = Acceptance(login_of(comment.user), reason, shown.concerns, shown.format)
        self.state = replace(self.state, acceptance=acceptance)
