"""Records in a Run what its job had to do without, so that no failure is put down to the trunk."""

from collections.abc import Iterator

from bot.core.compare.gaps.missing_access import idle_anyway
from bot.core.run import MissingAccess, Run
from bot.core.words import listed
from bot.diff.git import GitRepository
from bot.github.client.payloads import Pull
from bot.github.jobs.plan_files import Subject
from bot.github.withheld import why_withheld
from bot.measure.commits.fetch import TOKEN_CURE, unfetched_submodules
from bot.system.host import Host
from bot.system.redaction import withheld_secrets


def missing_access(
    head: Run, baseline: Run | None, subject: Subject, pull: Pull | None, host: Host
) -> Iterator[MissingAccess]:
    if subject.pull and (secrets := withheld_secrets(host.environ)):
        yield MissingAccess(
            "secrets_withheld", why_withheld(pull, secrets), idle_anyway(head, baseline)
        )
    repository = GitRepository(host.repo, host.environ)
    commits = map(repository.commit, filter(None, [subject.merge_base, subject.head]))
    # The trunk's job has the same token and lacks the submodule too, so it proves nothing.
    for path in sorted({path for commit in commits for path in unfetched_submodules(commit)}):
        detail = f"The submodule {listed([path])} could not be fetched. {TOKEN_CURE}"
        yield MissingAccess("submodule_missing", detail, idle_anyway(head))
