"""Fetches the commits to measure into a checkout, which can be shallow and hold no credentials."""

import base64
from collections.abc import Iterable

from bot.core.errors import InputError
from bot.measure.source.git import GitRepository


def fetch_commits(
    repository: GitRepository, commits: Iterable[str], server: str, token: str
) -> None:
    is_shallow = repository.ask("rev-parse", "--is-shallow-repository")
    if is_shallow is None:
        raise InputError(
            f"{repository.root} is not a git checkout. Run actions/checkout before this action."
        )
    if repository.ask("config", "--get-regexp", r"^http\..*extraheader$"):
        raise InputError(
            "The checkout holds credentials, which the PR's code could read. "
            "Give actions/checkout `persist-credentials: false`."
        )
    wanted = filter(None, commits)
    missing = [c for c in wanted if repository.ask("cat-file", "-e", c + "^{commit}") is None]
    if not missing:
        return
    # Passed in the environment, the token reaches neither the disk nor the list of processes.
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    variables = {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{server}/.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}",
    }
    depth = ["--depth=1"] if is_shallow == "true" else []
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", *depth]
    try:
        repository.with_variables(variables).git("fetch", *options, "origin", *missing)
    except InputError as error:
        names = " and ".join(sha[:7] for sha in missing)
        raise InputError(f"Cannot fetch {names}: {error}. Rerun the job.") from None
