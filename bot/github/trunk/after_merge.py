"""Tells a merged PR, once, of a regression on the trunk that its comment did not show."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from bot.core.attempts import SERIALIZED
from bot.core.report import Comparison, Finding, Pair
from bot.core.run import Run
from bot.github.acceptance import MAX_ITEMISED, finding_concerns, findings_to_accept
from bot.github.client.payloads import Pull, login_of
from bot.github.client.repository import Repository
from bot.github.comment_state import MAX_COMMENT, CommentState, cut_to, find_posted
from bot.report.escaping import code
from bot.report.text.comment import render_comment

MERGED_MARKER = "<!-- drpte:merged -->"
LEEWAY = 2  # a regression that was shown is news again at this many times its size


def regressions_in(comparison: Comparison) -> Comparison | None:
    return _without(comparison, {})


def beyond(found: Comparison, *others: Comparison) -> Comparison | None:
    """The regressions that none of the others has."""
    known = {(f.kind, f.case) for other in others for f in _regressed(other)}
    return _only(found, {id(f) for f in found.report.findings if (f.kind, f.case) not in known})


def lasting(found: Comparison, since: Comparison) -> Comparison | None:
    """`since` has the same base, and a later head."""
    later = {(each.kind, each.case): each for each in _regressed(since)}
    kept = {
        id(each)
        for each in found.report.findings
        if (again := later.get((each.kind, each.case)))
        and (not each.ops or each.head_bytes is not None or each.ops.keys() & again.ops.keys())
    }
    return _only(found, kept)


def may_hide(found: Comparison, since: Comparison) -> bool:
    """Whether a regression may be absent from `since` only because its case has no result."""
    sound = {
        pair.base.id
        for pair in since.pairs
        if pair.base and pair.head and pair.head.outcome in SERIALIZED
    }
    cases = [pair for pair in found.pairs if pair.findings]
    is_of_a_run = len(found.report.findings) > sum(len(pair.findings) for pair in cases)
    is_unseen = any(not pair.base or pair.base.id not in sound for pair in cases)
    return is_unseen or (is_of_a_run and bool(since.report.gaps))


def _regressed(comparison: Comparison) -> list[Finding]:
    return [each for each in comparison.report.findings if each.severity == "regressed"]


def are_measured_alike(*runs: Run) -> bool:
    """If not, something other than the commits can be behind what differs."""

    def setup(run: Run) -> tuple[object, ...]:
        used = run.environment
        # Each build has its own digest, and that is the commit's doing.
        packages = "" if all(flow.built for flow in run.flows.values()) else used.digest
        return run.selection, run.seed, run.probe, used.python, used.platform, used.torch, packages

    # Upstream's reports are unseeded, and nothing in them was tried twice.
    return all(run.origin == "suite" for run in runs) and len(set(map(setup, runs))) == 1


def _without(comparison: Comparison, shown: Mapping[str, int]) -> Comparison | None:
    """Keeps the regressions that are not among `shown`, and nothing else."""
    kept = {
        id(finding)
        for finding, head in findings_to_accept(comparison)
        # The two commits ran on different machines, of which one may have been slow.
        if finding.severity == "regressed" and not (head and head.stage == "timeout")
        for key, size in finding_concerns(finding, head).items()
        if key not in shown or size > LEEWAY * shown[key]
    }
    return _only(comparison, kept)


def _only(comparison: Comparison, kept: set[int]) -> Comparison | None:
    def only_kept(findings: Sequence[Finding]) -> tuple[Finding, ...]:
        return tuple(each for each in findings if id(each) in kept)

    if not kept:
        return None
    report = replace(comparison.report, findings=only_kept(comparison.report.findings), gaps=())
    pairs = tuple(Pair(p.id, p.base, p.head, only_kept(p.findings)) for p in comparison.pairs)
    return Comparison(report, pairs, comparison.base, comparison.head)


def pull_behind(repository: Repository, branch: str, commits: Sequence[str]) -> Pull | None:
    """The one PR that brought all of these commits, which follow one another."""
    found = [
        [
            pull
            for pull in repository.pulls_with(commit)
            if pull.merged_at and pull.base.ref == branch
        ]
        for commit in dict.fromkeys((commits[0], commits[-1]))
    ]
    is_one = all(found) and len({pull.number for pulls in found for pull in pulls}) == 1
    return found[0][0] if is_one else None


def tell(repository: Repository, login: str, pull: Pull, regressions: Comparison) -> bool:
    """Returns whether it wrote a comment."""
    comments = repository.comments(pull.number)
    if any(login_of(c.user) == login and c.body.startswith(MERGED_MARKER) for c in comments):
        return False
    state = find_posted(comments, login).state
    news = _without(regressions, state.result.concerns if state.result else {})
    if not news or _showed_too_many_to_list(state, news):
        return False
    before, after = (code(run.commit[:7]) for run in (news.base, news.head))
    opening = (
        f"Since this PR was merged, as {after}, the trunk has a regression that no comment here "
        f"showed. {before}, just before it, does not have it. The cause may be another PR that "
        "landed after this one was measured. Please fix or revert it."
    )
    body = cut_to(MAX_COMMENT, f"{MERGED_MARKER}\n{opening}\n\n{render_comment(news)}")
    repository.add_only_comment(pull.number, body, MERGED_MARKER, login)
    return True


def _showed_too_many_to_list(state: CommentState, news: Comparison) -> bool:
    """A comment with that many keeps one digest of them all."""
    is_condensed = (
        state.result and state.result.verdict == "regressed" and len(state.result.concerns) == 1
    )
    return bool(is_condensed) and len(news.report.findings) > MAX_ITEMISED // LEEWAY
