"""Tells a merged PR, once, of a regression on the trunk that its comment did not show."""

from collections.abc import Iterable, Mapping, Sequence

from bot.core.attempts import SERIALIZED
from bot.core.report import Comparison, Finding
from bot.core.run import Run
from bot.github.acceptance import MAX_ITEMISED, finding_concerns, findings_to_accept
from bot.github.client.payloads import Pull
from bot.github.client.repository import Repository
from bot.github.live_pull import LivePull
from bot.report.escaping import code
from bot.report.text.comment import render_comment

MERGED_MARKER = "<!-- drpte:merged -->"
LEEWAY = 2  # a regression that was shown is news again at this many times its size


def regressions_in(comparison: Comparison, shown: Mapping[str, int] = {}) -> Comparison | None:
    """Keeps the regressions that are not among the concerns in `shown`, and nothing else."""
    kept = (
        finding
        for finding, head in findings_to_accept(comparison)
        # The two commits ran on different machines, of which one may have been slow.
        if finding.severity == "regressed" and not (head and head.stage == "timeout")
        for key, size in finding_concerns(finding, head).items()
        if key not in shown or size > LEEWAY * shown[key]
    )
    return _only(comparison, kept)


def beyond(found: Comparison, *others: Comparison | None) -> Comparison | None:
    """Keeps the regressions that none of the others has."""
    known = {key for other in others if other for key in _regressed(other)}
    return _only(found, (f for f in found.report.findings if (f.kind, f.case) not in known))


def lasting(found: Comparison, since: Comparison) -> Comparison | None:
    """Keeps the regressions that `since`, which has the same base and a later head, still has."""
    later = _regressed(since)
    kept = (
        each
        for each in found.report.findings
        if (again := later.get((each.kind, each.case)))
        and (not each.ops or each.head_bytes is not None or each.ops.keys() & again.ops.keys())
    )
    return _only(found, kept)


def may_hide(found: Comparison, since: Comparison) -> bool:
    """A regression may be absent from `since` only because its case has no result there."""
    sound = {
        pair.base.id
        for pair in since.pairs
        if pair.base and pair.head and pair.head.outcome in SERIALIZED
    }
    cases = [pair for pair in found.pairs if pair.findings]
    is_of_a_run = len(found.report.findings) > sum(len(pair.findings) for pair in cases)
    is_unseen = any(not pair.base or pair.base.id not in sound for pair in cases)
    return is_unseen or (is_of_a_run and bool(since.report.gaps))


def _regressed(comparison: Comparison) -> dict[tuple[str, str], Finding]:
    return {(f.kind, f.case): f for f in comparison.report.findings if f.severity == "regressed"}


def are_measured_alike(*runs: Run) -> bool:
    """If Runs were not measured alike, what differs may not be the commits' doing."""

    def setup(run: Run) -> tuple[object, ...]:
        used = run.environment
        # Each build has its own digest, and that is the commit's doing.
        packages = "" if all(flow.built for flow in run.flows.values()) else used.digest
        return run.selection, run.seed, run.probe, used.python, used.platform, used.torch, packages

    # Upstream's reports are unseeded, and nothing in them was tried twice.
    return all(run.origin == "suite" for run in runs) and len(set(map(setup, runs))) == 1


def _only(comparison: Comparison, findings: Iterable[Finding]) -> Comparison | None:
    kept = {id(each): each for each in findings}
    return comparison.revised(lambda each: kept.get(id(each)), gaps=()) if kept else None


def pull_behind(repository: Repository, branch: str, commits: Sequence[str]) -> Pull | None:
    """Finds the one PR that brought all of these commits, which follow one another."""
    found = [
        [p for p in repository.pulls_with(commit) if p.merged_at and p.base.ref == branch]
        for commit in dict.fromkeys((commits[0], commits[-1]))
    ]
    is_one = all(found) and len({pull.number for pulls in found for pull in pulls}) == 1
    return found[0][0] if is_one else None


def tell(pull: LivePull, regressions: Comparison) -> None:
    result = pull.posted().state.result
    news = regressions_in(regressions, result.concerns if result else {})
    if not news or pull.has_posted(MERGED_MARKER):
        return
    # A comment that showed too many regressions to list keeps one digest of them all.
    is_condensed = result and result.verdict == "regressed" and len(result.concerns) == 1
    if is_condensed and len(news.report.findings) > MAX_ITEMISED // LEEWAY:
        return
    before, after = (code(run.commit[:7]) for run in (news.base, news.head))
    opening = (
        f"Since this PR was merged, as {after}, the trunk has a regression that no comment here "
        f"showed. {before}, just before it, does not have it. The cause may be another PR that "
        "landed after this one was measured. Please fix or revert it."
    )
    pull.post_once(MERGED_MARKER, f"\n{opening}\n\n{render_comment(news)}")
