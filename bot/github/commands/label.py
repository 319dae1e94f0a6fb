"""`/drpte label NAME…`."""

from bot.github import labels
from bot.github.commands.call import Call, NotDone
from bot.report.escaping import code

MAX_ARGUMENTS = 10


def label(call: Call) -> None:
    call.require_write(or_author=True)
    names = call.command.arguments
    if any(name.endswith(":") for name in names):
        names = [name.strip() for name in call.command.text.split(",")]  # typed with no quotes
    if not 0 < len(names) <= MAX_ARGUMENTS:
        raise NotDone(f'name 1 to {MAX_ARGUMENTS} labels, as in `label "release notes: none"`.')
    found = set()
    for name in names:
        if not labels.may_be_requested(name, call.pull.settings):
            allowed = ", ".join(map(code, call.pull.settings.github.allowed_labels)) or "none"
            raise NotDone(f"{code(name, 60) or 'that'} may not be added. Allowed: {allowed}.")
        if not (existing := call.pull.repository.label(name)):
            raise NotDone(f"the repository has no label {code(name, 60)}.")
        found.add(existing)
    call.add_labels(found)
