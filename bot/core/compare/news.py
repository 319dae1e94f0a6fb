"""Whether a comparison is worth a comment, or its verdict says it all."""

from bot.core.report import Comparison


def has_news(comparison: Comparison) -> bool:
    """There is none if nothing was found, and the PR changes nothing that the run could reach."""
    report, base, head = comparison.report, comparison.base, comparison.head
    # A flake is chance, so it says nothing about a PR that it could not have come from.
    if report.gaps or any(f.severity != "clean" and f.kind != "flaky" for f in report.findings):
        return True
    if head.changes is None or (report.coverage and report.coverage.run):
        return True
    # Code that a case loaded and did not run is within reach of a test that the author could add.
    is_loaded = any(
        head.changes.keys() & {*run.usage.paths, *run.usage.ran} for run in (base, head)
    )
    changed_tests = tuple(name for name, _ in head.test_files.items() - base.test_files.items())
    ran = (case for case in head.cases if case.outcome not in ("skipped", "disabled"))
    has_new_pins = bool(base.sources and head.sources and base.sources.pins != head.sources.pins)
    return is_loaded or has_new_pins or any(case.test.startswith(changed_tests) for case in ran)
