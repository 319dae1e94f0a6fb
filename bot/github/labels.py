"""The bot's labels: those that report a result, and those that steer a run."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from bot.core.compare.catalogue import KINDS
from bot.core.patterns import path_matches
from bot.core.report import Report
from bot.core.run import Selection
from bot.github.settings import FileSettings

PREFIX = "drpte: "
RELEASE_NOTES = "release notes: "
MAX_LABEL_LENGTH = 50

OTHER_REGRESSION = "drpte: other-regression"
INCONCLUSIVE = "drpte: inconclusive"
ACCEPTED = "drpte: accepted"
RERUN = "drpte: rerun"
SKIP = "drpte: skip"
ALL_FLOWS = "drpte: all-flows"
MODELS = "drpte: models"

RED, AMBER, GREEN, BLUE = "d73a4a", "fbca04", "0e8a16", "1d76db"
STATUS_LABELS = {
    "drpte: new-failures": (RED, "A case fails that did not fail on the merge base"),
    "drpte: delegation-lost": (RED, "An op left its delegate for portable kernels"),
    "drpte: size-regression": (RED, "A PTE grew past its threshold or budget"),
    OTHER_REGRESSION: (RED, "More kernels run, a method is gone, or tests stopped running"),
    "drpte: improved": (GREEN, "A case was fixed, gained delegation or shrank"),
    INCONCLUSIVE: (AMBER, "Something that this PR could break was not measured"),
    ACCEPTED: (GREEN, "A maintainer accepted the regressions. Means nothing if added by hand"),
}
CONTROL_LABELS = {
    RERUN: (BLUE, "Measure this PR afresh"),
    SKIP: (BLUE, "Do not measure this PR. Needs write access"),
    ALL_FLOWS: (BLUE, "Measure every flow"),
    MODELS: (BLUE, "Measure the models suite too"),
}


def known_flows(settings: FileSettings) -> list[str]:
    by_path = (flow for rule in settings.path_rules().values() for flow in rule.flows)
    return sorted({*settings.flows, *settings.github.all_flows, *settings.flow, *by_path})


def flows_by_label(settings: FileSettings) -> dict[str, str]:
    """Labels ignore letter case, so we handle them in lower case."""
    return {
        PREFIX + flow.lower(): flow
        for flow in known_flows(settings)
        if len(PREFIX + flow) <= MAX_LABEL_LENGTH and "/" not in flow
    }


def label_catalogue(settings: FileSettings) -> dict[str, tuple[str, str]]:
    """Returns the colour and description of every label that the repository should have."""
    flows = dict.fromkeys(flows_by_label(settings), (BLUE, "Measure this flow too"))
    return flows | STATUS_LABELS | CONTROL_LABELS


def report_labels(report: Report) -> tuple[str, ...]:
    labels = set()
    for finding in report.findings:
        label = KINDS[finding.kind].label
        is_own_regression = finding.severity == "regressed" and not finding.follows_lost_delegation
        if is_own_regression or label == "improved":
            labels.add(PREFIX + label if label else OTHER_REGRESSION)
    if report.gaps:
        labels.add(INCONCLUSIVE)
    return tuple(sorted(labels))


def select(settings: FileSettings, labels: Collection[str]) -> Selection:
    """Returns what the settings and the labels ask for. Labels only add to the settings."""
    flows = set(settings.flows)
    if ALL_FLOWS in labels:
        flows.update(known_flows(settings))
    known = flows_by_label(settings)
    for label in set(labels) - STATUS_LABELS.keys() - CONTROL_LABELS.keys():
        if label in known or re.fullmatch(PREFIX + r"\w+", label):
            flows.add(known.get(label, label.removeprefix(PREFIX)))
    suites = settings.selection().suites + (("models",) if MODELS in labels else ())
    return settings.selection(sorted(flows), suites)


def may_be_requested(label: str, settings: FileSettings) -> bool:
    """Our labels and pytorchbot's have their own permission rules, so they are never allowed."""
    name = label.lower()
    return not name.startswith(("drpte:", "ciflow/")) and any(
        fnmatchcase(name, pattern.lower()) for pattern in settings.github.allowed_labels
    )


def release_note_for(paths: Iterable[str], settings: FileSettings) -> str | None:
    """Returns the label whose rules match the most paths."""
    votes = Counter(
        label
        for path in sorted(paths)
        for pattern, label in settings.github.release_note_paths.items()
        if path_matches(path, pattern)
    )
    return votes.most_common(1)[0][0] if votes else None
