"""A team's own measures, such as word error rate. They belong to a Run, and to no case."""

import math
from collections.abc import Iterator, Mapping

from bot.core.compare.declarations import FindingKind, Heading
from bot.core.report import Finding
from bot.core.run import Gap, Run
from bot.core.settings import MetricRule
from bot.core.words import in_full

#: A number from `evaluate` moved past its tolerance, which regresses only if it got worse.
METRIC_CHANGED = FindingKind(
    "metric_changed",
    "{subject}",
    102,
    Heading("Worse Metric", "from your `evaluate` command", label="new-failures"),
    Heading("Better Metric", label="improved"),
    subjects=lambda finding, _: [finding.case.removeprefix("metric:")],
)


def metric_findings(base: Run, head: Run, rules: Mapping[str, MetricRule]) -> Iterator[Finding]:
    old, new = base.metrics or {}, head.metrics or {}
    for name in sorted(rules.keys() & old.keys() & new.keys()):
        before, after, rule = old[name], new[name], rules[name]
        change = abs(after - before)
        if change > rule.tolerance and not math.isclose(change, rule.tolerance):
            is_worse = (after > before) == (rule.better == "lower")
            how = f"{rule.better} is better, and the tolerance is {rule.tolerance:g}"
            yield Finding(
                METRIC_CHANGED.name,
                f"metric:{name}",
                "regressed" if is_worse else "changed",
                detail=f"{before:g} → {after:g} ({how})",
                base_value=before,
                head_value=after,
            )


def missing_metrics(base: Run, head: Run, rules: Mapping[str, MetricRule]) -> Iterator[Gap]:
    """A command that failed is a gap of its Run already."""
    wanted = {*rules, *(base.metrics or ())} if head.selection.export else set()
    for side, run, names in (("head", head, wanted), ("base", base, wanted & {*rules})):
        is_said = any(gap.kind == "metric_missing" for gap in run.gaps)
        if not is_said and (lacking := sorted(names - {*(run.metrics or ())})):
            yield Gap("metric_missing", f"The {side} has no finite number for {in_full(lacking)}.")
            return
