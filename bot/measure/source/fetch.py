"""Fetches the commits to measure into a checkout, which can be shallow and hold no credentials."""

import base64
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from bot.core.errors import InputError


def fetch_commits(
    repo: Path, commits: Iterable[str], server: str, token: str, environ: Mapping[str, str]
) -> None:
    def git(*arguments: str, **extra: str) -> subprocess.CompletedProcess[str]:
        env = {**environ, "GIT_TERMINAL_PROMPT": "0", **extra}
        command = ["git", "-C", str(repo), *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")

    shallow = git("rev-parse", "--is-shallow-repository")
    if shallow.returncode:
        raise InputError(f"{repo} is not a git checkout. Run actions/checkout before this action.")
    if git("config", "--get-regexp", r"^http\..*extraheader$").stdout:
        raise InputError(
            "The checkout holds credentials, which the PR's code could read. "
            "Give actions/checkout `persist-credentials: false`."
        )
    missing = [
        sha for sha in commits if sha and git("cat-file", "-e", sha + "^{commit}").returncode
    ]
    if not missing:
        return
    # Passed in the environment, the token reaches neither the disk nor the list of processes.
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    fetched = git(
        *("fetch", "--quiet", "--no-tags", "--no-recurse-submodules"),
        *["--depth=1"] * (shallow.stdout.strip() == "true"),
        *("origin", *missing),
        GIT_CONFIG_COUNT="1",
        GIT_CONFIG_KEY_0=f"http.{server}/.extraheader",
        GIT_CONFIG_VALUE_0=f"Authorization: Basic {secret}",
    )
    if fetched.returncode:
        names = " and ".join(sha[:7] for sha in missing)
        raise InputError(f"Cannot fetch {names}: {fetched.stderr.strip()[-300:]}. Rerun the job.")
