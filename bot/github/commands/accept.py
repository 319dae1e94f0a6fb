"""`/drpte accept REASON`."""

from msgspec.structs import replace

from bot.core.words import plain
from bot.github.acceptance import Acceptance
from bot.github.client.payloads import login_of
from bot.github.commands.call import Call, NotDone
from bot.github.labels import SKIP

MAX_REASON = 300


def accept(call: Call) -> None:
    call.require_write(or_author=False)
    shown = call.state.result
    if not call.command.text:
        raise NotDone("give a reason, as in `accept the new kernel needs the padding`.")
    if not shown or not shown.concerns:
        raise NotDone(
            "no regression or gap is shown. What only the merge queue showed, or a run with no "
            f"result, cannot be accepted. To merge all the same, add `{SKIP}`."
        )
    if shown.shown_at > call.comment.created_at:
        raise NotDone("the result changed after you wrote. Read it, and accept again.")
    reason = plain(call.command.text)[:MAX_REASON]
    acceptance = Acceptance(login_of(call.comment.user), reason, shown.concerns, shown.format)
    call.state = replace(call.state, acceptance=acceptance)
