"""Works out which two things `drpte run` compares, from the revisions that were named."""

import logging
import re
from dataclasses import dataclass

from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.ids import WORKING_TREE
from bot.core.run import Run
from bot.diff.git import Commit, GitRepository
from bot.measure.commits.snapshot import has_edits, snapshot
from bot.system.host import Host

RELEASE = re.compile(r"executorch\s*[=<>~]=.*")
REMOTES = ("upstream", "origin")
EDITS_LEFT_OUT = "Uncommitted edits were left out. To measure them, give `drpte run` no HEAD."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Revision:
    name: str  # a commit's full id, or a release
    label: str = ""
    notes: tuple[str, ...] = ()

    def describe(self, run: Run) -> Run:
        run = replace(run, notes=(*self.notes, *run.notes))
        # The id of a snapshot would mean nothing to a reader.
        return replace(run, label=self.label, commit="") if self.label else run


def choose_pair(
    base: str | None, head: str | None, host: Host, *, exact: bool
) -> tuple[Revision, Revision]:
    after = _working_tree(host) if head is None else choose_one(head, host)
    if base is not None and RELEASE.fullmatch(base):
        return Revision(base), after
    repository = GitRepository.at(host.repo, host.environ)
    notes = []
    if base is None:
        base = default_branch(repository)
        notes.append(f"The default branch is taken to be `{base}`.")
    commit = repository.commit_id(base)
    if not exact and not RELEASE.fullmatch(after.name):
        head_name = f"the {WORKING_TREE}" if head is None else f"`{head}`"
        shared = _merge_base(repository, commit, after.name, f"`{base}` and {head_name}")
        # A named head may be older on purpose. A working tree that is behind is only out of date.
        if shared != commit and (shared != after.name or head is None):
            commit = shared
            notes = [
                f"`{base}` has commits that {head_name} lacks, so the base is their merge base, "
                f"`{shared[:7]}`. `--exact` compares them as named."
            ]
    if head is None and commit == after.name:
        notes.append(f"The {WORKING_TREE} is the same as the base, so no change was measured.")
    log.debug("the base is %s, and the head is %s", commit, after.name)
    return Revision(commit, notes=tuple(notes)), after


def choose_one(name: str, host: Host) -> Revision:
    if RELEASE.fullmatch(name):
        return Revision(name)
    repository = GitRepository.at(host.repo, host.environ)
    commit = repository.commit_id(name)
    return Revision(commit, notes=(EDITS_LEFT_OUT,) if has_edits(repository, host.cache) else ())


def _working_tree(host: Host) -> Revision:
    repository = GitRepository.at(host.repo, host.environ)
    commit = snapshot(repository, host.cache)
    return Revision(commit, "" if commit == repository.commit_id("HEAD") else WORKING_TREE)


def default_branch(repository: GitRepository) -> str:
    """Picks the local or remote copy that is nearest to HEAD, since any can be stale."""

    def refs(field: str, *names: str) -> list[str]:
        return repository.text("for-each-ref", f"--format=%({field})", *names).split()

    def distance(ref: str) -> int:
        return int(repository.text("rev-list", "--count", f"{ref}..HEAD"))

    declared = refs("symref:lstrip=3", *(f"refs/remotes/{remote}/HEAD" for remote in REMOTES))
    configured = repository.text("config", "--default", "main", "init.defaultBranch")
    for name in (*declared, "main", "master", configured):
        copies = refs("refname:short", *(f"refs/remotes/{remote}/{name}" for remote in REMOTES))
        # On the default branch itself, the commits that are not pushed are part of the change.
        if not copies or name != repository.text("branch", "--show-current"):
            copies = refs("refname:short", f"refs/heads/{name}") + copies
        if copies := [copy for copy in copies if copy.endswith(name)]:
            return min(copies, key=distance)
    raise InputError(f"{repository.root} has no default branch. Name the base: drpte run BASE.")


def is_on_trunk(commit: Commit) -> bool:
    repository = commit.repository
    try:
        trunk = default_branch(repository)
    except InputError:
        return False
    return repository.ask("merge-base", "--is-ancestor", commit.sha, trunk) is not None


def _merge_base(repository: GitRepository, base: str, head: str, names: str) -> str:
    if shared := repository.ask("merge-base", base, head):
        return shared
    if repository.text("rev-parse", "--is-shallow-repository") == "true":
        cure = "in this shallow clone. Run `git fetch --unshallow`, or pass"
    else:
        cure = "as their histories are unrelated. Pass"
    raise InputError(f"{names} have no merge base {cure} --exact to compare them as named.")
