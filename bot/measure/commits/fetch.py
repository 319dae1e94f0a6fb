"""Fetches the commits to measure into a checkout, which can be shallow and hold no credentials.

Their Git LFS files and submodules come too, since the step that checks them out has no token.
"""

import base64
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from bot.core.errors import InputError
from bot.diff.git import SUBMODULE, Commit, GitRepository
from bot.diff.package_layout import layout_of

SSH_URL = re.compile(r"(?:ssh://)?git@([\w.-]+)[:/](.+)")
TOKEN_CURE = "If it is private, give the `build` and `measure` steps a `token` that can read it."


def fetch_commits(
    repository: GitRepository,
    commits: Iterable[str],
    server: str,
    token: str,
    warn: Callable[[str], None] | None = None,
) -> None:
    """With no `warn`, it fetches the commits' own files alone, and none of their history."""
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
    repository, wanted = with_token(repository, server, token), list(filter(None, commits))
    try:
        _fetch(repository, wanted, is_shallow=is_shallow == "true" or not warn)
    except InputError as error:
        names = " and ".join(sha[:7] for sha in wanted)
        raise InputError(f"Cannot fetch {names}: {error}. Rerun the job.") from None
    if not warn:
        return
    for sha in wanted:
        _Extras(server, warn).fetch(repository.commit(sha))


def unfetched_submodules(commit: Commit) -> Iterator[str]:
    """Yields the submodules that `fetch_commits` had to leave out, at any depth."""
    if layout_of(commit):
        return
    for path, inner in commit.submodules().items():
        if inner:
            yield from (f"{path}/{nested}" for nested in unfetched_submodules(inner))
        else:
            yield path


def with_token(repository: GitRepository, server: str, token: str) -> GitRepository:
    # Passed in the environment, the token reaches neither the disk nor the list of processes.
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    variables = {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{server}/.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}",
    }
    return repository.with_variables(variables)


def _fetch(repository: GitRepository, commits: list[str], *, is_shallow: bool) -> None:
    if missing := [
        c
        for c in dict.fromkeys(commits)
        if repository.ask("cat-file", "-e", c + "^{commit}") is None
    ]:
        depth = ["--depth=1"] if is_shallow else []
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", *depth]
        repository.git("fetch", *options, "origin", *missing)


@dataclass(frozen=True)
class _Extras:
    server: str
    warn: Callable[[str], None]

    def fetch(self, commit: Commit) -> None:
        self._large_files(commit)
        # ExecuTorch's submodules are large. Only its install script needs them, and fetches them.
        if layout_of(commit):
            return
        for path, url in _submodule_urls(commit).items():
            try:
                self.fetch(self._submodule(commit, path, url))
            except InputError as error:
                # The models may not need it. If any fails, the report has a gap.
                self.warn(f"The submodule {path} is left out: {error}. {TOKEN_CURE}")

    def _large_files(self, commit: Commit) -> None:
        repository = commit.repository
        search = ("grep", "--quiet", "filter=lfs", commit.sha, "--", ":(glob)**/.gitattributes")
        if repository.ask(*search) is None:
            return
        if repository.ask("lfs", "install", "--local", "--skip-repo") is None:
            self.warn("git-lfs is not installed, so files in Git LFS are only their pointers.")
            return
        try:
            repository.git("lfs", "fetch", "origin", commit.sha)
        except InputError as error:
            raise InputError(
                f"Cannot fetch the Git LFS files of {commit.sha[:7]}: {error}. Push them, or "
                "leave them out with `lfs.fetchexclude` in .lfsconfig."
            ) from None

    def _submodule(self, commit: Commit, path: str, url: str) -> Commit:
        outer, sha = commit.repository, commit.entries[path].object
        folder = outer.root.resolve() / path
        # The checkout is of the head, which can have anything at the path of the base's submodule.
        if folder.resolve() != folder or any(each.is_file() for each in (folder, *folder.parents)):
            raise InputError("a file or a link is in its place")
        inner = GitRepository(folder, outer.environ)
        if not (folder / ".git").exists():
            outer.git("init", "--quiet", str(folder))
        inner.git("config", "remote.origin.url", self._resolved(url, outer))
        _fetch(inner, [sha], is_shallow=True)
        return inner.commit(sha)

    def _resolved(self, url: str, outer: GitRepository) -> str:
        """As actions/checkout does, this turns SSH into HTTPS, since a job has no key."""
        if url.startswith(("./", "../")):
            url = urljoin(outer.text("config", "remote.origin.url").rstrip("/") + "/", url)
        elif ssh := SSH_URL.fullmatch(url):
            is_ours = ssh[1] == urlsplit(self.server).hostname
            url = posixpath.join(self.server if is_ours else f"https://{ssh[1]}", ssh[2])
        if not url.startswith(("https://", f"{self.server}/")):
            raise InputError("its address is not HTTPS")
        return url


def _submodule_urls(commit: Commit) -> dict[str, str]:
    listing = commit.repository.ask("config", "--blob", f"{commit.sha}:.gitmodules", "-z", "--list")
    values = dict(item.partition("\n")[::2] for item in (listing or "").split("\0"))
    urls = {
        path: values.get(key.removesuffix("path") + "url", "")
        for key, path in values.items()
        if key.endswith(".path")
    }
    return {p: urls.get(p, "") for p, entry in commit.entries.items() if entry.mode == SUBMODULE}
