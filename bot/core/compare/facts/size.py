"""A PTE's size, and the parts that it is made of."""

from collections.abc import Iterator, Sequence
from functools import partial

from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match
from bot.core.compare.figures import byte_change, byte_totals, changes, is_past, largest, total
from bot.core.report import Finding, Pair
from bot.core.run import Case
from bot.core.words import case_name, percent_change, quote, signed_size, size

BYTES_PER_DELEGATED_OP = 8192  # the most that one more op adds to a blob and its tables
NEGLIGIBLE_SHARE = 0.001  # a smaller change is listed, but not in the heading
NOTABLE_SHARE = 0.01
DUPLICATES = "duplicates"


def part_name(part: str) -> str:
    backend = part.removeprefix("delegate:")
    if backend != part:
        return f"{quote(backend, 60)} delegate data"
    return part if part in ("program", "weights", "constants", "padding") else quote(part, 60)


def where(findings: Sequence[Finding], pair: Pair) -> str:
    """The parts of the PTEs that moved. `pair` is one of theirs."""
    parts = {part: n for part, n in total(each.parts for each in findings).items() if n}
    if not parts:
        return _why_no_parts(pair)
    before, after = byte_totals(findings)
    # A part that moved by less than a twentieth of the whole change explains nothing.
    main = [part for part, n in parts.items() if 20 * abs(n) >= abs(after - before)][:3]
    if len(main) > 1:
        words = ", ".join(f"{part_name(part)} {signed_size(parts[part])}" for part in main)
    else:
        words = part_name(next(iter(parts)))
    duplicates = sum(each.duplicate_bytes for each in findings)
    if duplicates > 0:
        return f"{words}, of which {size(duplicates)} are duplicates"
    return f"{words}, with {size(-duplicates)} fewer duplicates" if duplicates else words


def _why_no_parts(pair: Pair) -> str:
    reasons = (case.unavailable.get("parts") for case in (pair.head, pair.base) if case)
    if why := next(filter(None, reasons), ""):
        return f"parts not known: {quote(why)}"
    return "only the total is known; `drpte run` gives the parts"


def steepest(findings: Sequence[Finding]) -> str:
    """Names the PTE that moved most in percent, if it moved far more than the first one did."""

    def share(finding: Finding) -> float:
        before, after = byte_totals([finding])
        return abs(after - before) / max(1, before)

    most = max(findings, key=share)
    if share(most) < max(2 * share(findings[0]), NOTABLE_SHARE):
        return ""
    return f"; {percent_change(*byte_totals([most]))} in {case_name(most.case)}"


def _main_part(finding: Finding, pair: Pair) -> list[str]:
    change = (finding.head_bytes or 0) - (finding.base_bytes or 0)
    if 2 * finding.duplicate_bytes / change > 1:
        return [DUPLICATES]
    return [max(finding.parts, key=lambda part: finding.parts[part] * change, default="")]


def _title(alike: Alike) -> str:
    first = alike.findings[0]
    grew = first.kind == "size_grew"
    part = "duplicated weights" if alike.subject == DUPLICATES else part_name(alike.subject)
    if not alike.subject:
        words = "grew" if grew else "shrank"
    elif grew:
        words = "grew in program" if alike.subject == "program" else f"gained {part}"
    else:
        words = f"shrank in {part}"
    # PTEs that moved alike can be in three causes, and their titles must tell them apart.
    if is_negligible(first):
        words += f" by under {NEGLIGIBLE_SHARE:.1%}"
    elif grew and first.severity != "regressed":
        excuses = {finding.detail or "within limits" for finding in alike.findings}
        words += f", {excuses.pop() if len(excuses) == 1 else 'within limits or explained'}"
    return f"{{ptes}} {words}"


def _describe(alike: Alike) -> str:
    first = alike.findings[:1]
    words, parts = byte_change(*byte_totals(first)), where(first, alike.pairs[0])
    if parts != part_name(alike.subject):  # which the title has said
        words += f", {parts}"
    return f"{largest(alike)}{words}{steepest(alike.findings)}"


def is_negligible(finding: Finding, pair: object = None) -> bool:
    before, after = byte_totals([finding])
    is_size = finding.kind.startswith("size_") and finding.severity != "regressed"
    return is_size and abs(after - before) < NEGLIGIBLE_SHARE * before


def _kind(name: str, rank: int, minor_rank: int, worse: Heading, other: Heading) -> FindingKind:
    kind = partial(FindingKind, name, _title, rows="sizes", subjects=_main_part, describe=_describe)
    return kind(rank, worse, other, variant=(is_negligible, kind(minor_rank)))


_GROWTH = Heading("Size Regression", "", "PTE SIZE", label="size-regression")
#: A PTE is larger, which regresses past the size thresholds.
SIZE_GREW = _kind("size_grew", 220, 890, _GROWTH, Heading("Larger PTE"))
#: A PTE is smaller.
SIZE_SHRANK = _kind("size_shrank", 610, 891, Heading(), Heading("Smaller PTE", label="improved"))


def _compare(match: Match) -> Iterator[Finding]:
    old, new, limits = match.base.pte, match.head.pte, match.thresholds
    if not (old and new) or old.size == new.size:
        return
    parts = changes(old.parts, new.parts) if old.parts and new.parts else {}
    # Delegating an op does not add weights.
    beside_weights = max(0, new.size - old.size - max(0, parts.get("weights", 0)))
    explained = min(beside_weights, BYTES_PER_DELEGATED_OP * sum(match.shift.gained.values()))
    duplicates = 0
    if old.duplicate_bytes is not None and new.duplicate_bytes is not None:
        duplicates = new.duplicate_bytes - old.duplicate_bytes
    is_large, is_regression = (
        is_past(old.size, size, limits.size_bytes, limits.size_percent)
        for size in (new.size, new.size - explained)
    )
    yield (SIZE_GREW if new.size > old.size else SIZE_SHRANK).of(
        match.head,
        excused=not is_regression,
        detail="as more is delegated" if is_large and not is_regression else "",
        base_bytes=old.size,
        head_bytes=new.size,
        parts=parts,
        duplicate_bytes=duplicates,
    )


def _has_parts(case: Case) -> bool:
    """A file of weights has no calls, and plans no memory."""
    if not (pte := case.pte) or pte.parts is None:
        return False
    return case.test.endswith(".ptd") or None not in (pte.planned_memory, pte.kernel_calls)


PARTS = Fact(
    "parts",
    "the parts of a PTE",
    _compare,
    30,
    SIZE_GREW.name,
    suppliers=("schema/program.fbs", "exir/_serialize/_program.py"),
    is_recorded=_has_parts,
    gap="parts_missing",
)
TENSORS = Fact("tensors", "the names of tensors", order=31, shown_with=SIZE_GREW.name)
