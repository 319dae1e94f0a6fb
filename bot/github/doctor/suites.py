"""What can be wrong with the suites that the settings name."""

from collections.abc import Iterator

from bot.core.run import STOCK_SUITES
from bot.github.client.repository import Repository
from bot.github.doctor.installation import Problem
from bot.github.settings import SETTINGS_PATH, FileSettings


def missing_suites(repository: Repository, settings: FileSettings) -> Iterator[Problem]:
    for suite in settings.suites:
        path = suite.removeprefix("./")
        # A path outside the repository is on the runner, where we cannot look.
        if suite in STOCK_SUITES or path == "." or path.startswith(("/", "../")):
            continue
        if repository.file(path) is None and not _is_in_a_submodule(repository, path):
            what = f"The suite `{suite}` is not on the default branch, so nothing can be measured."
            yield Problem(what, f"Commit it, or mend `suites` in {SETTINGS_PATH}.")


def _is_in_a_submodule(repository: Repository, path: str) -> bool:
    lines = (repository.file(".gitmodules") or b"").decode(errors="replace").splitlines()
    values = (line.partition("=") for line in lines)
    folders = (value.strip() for key, _, value in values if key.strip() == "path")
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)
