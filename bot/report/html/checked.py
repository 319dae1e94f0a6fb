"""What was selected, and how many cases had each fact compared."""

from collections.abc import Callable, Iterator

from bot.core.attempts import BROKEN, SERIALIZED
from bot.core.compare.matching.shifts import has_ops
from bot.core.report import Comparison
from bot.core.run import Case
from bot.core.words import counted, in_full, quote

HAS_FACT: dict[str, Callable[[Case], object]] = {
    "Outcome": lambda case: case.outcome in (*SERIALIZED, *BROKEN),
    "Ran to the end": lambda case: case.outcome == "passed" or case.stage == "compare",
    "Delegated ops": has_ops,
    "PTE size": lambda case: case.pte,
    "Planned memory": lambda case: case.pte and case.pte.planned_memory is not None,
    "Signature": lambda case: case.pte and case.pte.methods,
    "Kernels inside delegates": lambda case: case.delegate_kernels,
    "Accuracy": lambda case: case.snr_db is not None,
    "Arithmetic": lambda case: case.macs is not None,
}


def selected(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Yields a title and a sentence for each part of the selection."""
    selection, report = comparison.head.selection, comparison.report
    if comparison.head.origin == "files":
        yield "Files", "All that were given. They were read, and not run."
        return
    rows = {
        "Flows": in_full(report.flows),
        "Suites": in_full(selection.suites),
        "Tests that the diff called for": in_full(selection.tests),
        "Searched with generated models": in_full(selection.searched),
        "Only tests that match": quote(selection.keyword, 1000),
        "Export command": quote(selection.export, 1000),
    }
    yield from ((title, words) for title, words in rows.items() if words)
    if comparison.head.origin == "upstream":
        yield "Tests", "Those in upstream's report, which does not say how they were selected."


def compared(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """A fact counts for a case only if both sides have it."""
    both = [(pair.base, pair.head) for pair in comparison.pairs if pair.base and pair.head]
    counts = {
        title: sum(bool(has(old) and has(new)) for old, new in both)
        for title, has in HAS_FACT.items()
    }
    if comparison.head.origin == "files":
        counts["Outcome"] = 0
    counts["Outputs beside the base's"] = sum(bool(new.replays) for _, new in both)
    yield from ((title, counted(count, "case")) for title, count in counts.items() if count)
    if binaries := comparison.base.binaries.keys() & comparison.head.binaries.keys():
        yield "Binary size", counted(len(binaries), "file")
    if comparison.pairs and (lacking := [title for title, n in counts.items() if not n]):
        yield "Not compared", " · ".join(lacking)
