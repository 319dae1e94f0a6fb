"""`/drpte rerun [FLOW…]`."""

from bot.github import labels
from bot.github.commands.call import Call, NotDone
from bot.report.escaping import code


def rerun(call: Call) -> None:
    call.require_write(or_author=True)
    pull = call.pull
    flows = {labels.PREFIX + flow.lower(): flow for flow in call.command.arguments}
    known = labels.flows_by_label(pull.settings)
    if unknown := flows.keys() - known.keys():
        names = ", ".join(map(code, known.values()))
        raise NotDone(f"{code(flows[min(unknown)], 60)} is not one of the flows: {names}.")
    if pull.skipped_by:
        raise NotDone(f"the PR has `{labels.SKIP}`.")
    if not pull.runs:
        why = ", since the PR has a merge conflict" if pull.data.mergeable is False else ""
        raise NotDone(f"this commit has no run to repeat{why}. Push a commit to start one.")
    for run in pull.runs.values():
        if obstacle := pull.why_not_rerun(run):
            raise NotDone(f"{obstacle}. Push a commit to start a new one.")
    call.add_labels({labels.RERUN, *flows})
