"""Whether a comparison is worth a comment, or its verdict says it all."""

from bot.core.compare.gaps.native_changes import changed_sources
from bot.core.report import Comparison


def has_news(comparison: Comparison) -> bool:
    """There is none if nothing was found, and the PR changes nothing that the run could reach."""
    report, base, head = comparison.report, comparison.base, comparison.head
    # A flake is chance, so it says nothing about a PR that it could not have come from.
    if report.gaps or any(f.severity != "clean" and f.kind != "flaky" for f in report.findings):
        return True
    if head.changes is None or _is_within_reach(comparison):
        return True
    if base.sources and head.sources and base.sources.pins != head.sources.pins:
        return True
    changed_tests = tuple(name for name, _ in head.test_files.items() - base.test_files.items())
    ran = (case for case in head.cases if case.outcome not in ("skipped", "disabled"))
    return any(case.test.startswith(changed_tests) for case in ran)


def _is_within_reach(comparison: Comparison) -> bool:
    """Code that was loaded or built counts even if it did not run, as a new test could run it."""
    report, base, head = comparison.report, comparison.base, comparison.head
    loaded = {path for run in (base, head) for path in (*run.usage.paths, *run.usage.ran)}
    areas = changed_sources(base, head).native.keys() - {*report.unmeasured_backends}
    is_built = areas and not report.not_compiled
    return bool(
        (report.coverage and report.coverage.run) or is_built or loaded & {*(head.changes or ())}
    )
