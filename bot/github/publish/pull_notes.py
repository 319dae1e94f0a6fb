"""What the comment says about the PR itself, beside its result."""

from collections.abc import Iterator

from bot.github import labels
from bot.github.live_pull import LivePull
from bot.github.settings import PUBLISHER, SETTINGS_PATH, TIMER, WORKFLOWS
from bot.github.withheld import why_withheld
from bot.report.escaping import code


def notes_on(pull: LivePull) -> Iterator[str]:
    github = pull.settings.github
    if labels.SKIP in pull.labels and not pull.skipped_by:
        yield f"`{labels.SKIP}` has no effect: it must come from someone with write access."
    if pull.paths is None:
        yield "⚠️ This PR changes too many files to tell whether it edits the bot's set-up."
        return
    if SETTINGS_PATH in pull.paths:
        yield f"⚠️ This PR edits `{SETTINGS_PATH}`. It is judged by the default branch's settings."
        if pull.skipped_by and pull.settings_fault:
            yield f"❌ Its settings would stop the bot: {code(pull.settings_fault)}"
    for workflow in (*github.workflows, PUBLISHER, TIMER):
        if f"{WORKFLOWS}/{workflow}" in pull.paths:
            yield f"⚠️ This PR edits the bot's workflow `{workflow}`. Read that change first."
    if github.release_notes == "suggest" and (label := missing_release_note(pull)):
        command = code(f'{github.prefix} label "{label}"')
        yield f"This PR has no release notes label. Its paths suggest {command}."


def withheld_secrets(pull: LivePull) -> Iterator[str]:
    secrets = pull.settings.github.secrets
    if secrets and pull.data.is_from_an_outsider and not pull.is_queued:
        yield why_withheld(pull.data, secrets)


def missing_release_note(pull: LivePull) -> str | None:
    if any(label.startswith(labels.RELEASE_NOTES) for label in pull.labels):
        return None
    return labels.release_note_for(pull.paths or (), pull.settings)
