"""Phrases about cases and findings. Names and messages are in backticks; see `text.spans`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bot.core.report import Finding, Pair
from bot.core.run import Case, Diagnosis, Fallback, Stage
from bot.core.compare.absences import EXPORT_COMMAND
from bot.core.words import counted
from bot.report.escaping import quote
from bot.core.units import percent_change, signed_size, size

MOST_SUSPECT_OPS = 3
STAGES: dict[Stage | None, str] = {
    "collect": "cannot be collected",
    "test": "error in the test",
    "export": "export failed",
    "quantize": "quantization failed",
    "lower": "lowering failed",
    "serialize": "serialization failed",
    "run": "failed to run",
    "compare": "output mismatch",
    "crash": "crashed",
    "timeout": "timed out",
    None: "failed",
}


def case_name(case_id: str) -> str:
    """The id without its file, and without the index if it is the test's first case."""
    return quote(case_id.split("::", 1)[-1].removesuffix("#0"), 100)


def case_names(pairs: Sequence[Pair], most: int = 2) -> str:
    names = ", ".join(case_name(pair.id) for pair in pairs[:most])
    return f"{names} and {len(pairs) - most:,} more" if len(pairs) > most else names


def error_line(error: str) -> str:
    """The line that says what went wrong."""
    error = error.strip()
    if error.startswith("Traceback"):
        return error.rpartition("\n")[2][:400]
    return error[:400].partition("\n")[0]


def failure(case: Case) -> str:
    diagnosis = case.diagnosis or Diagnosis()
    words = _what_failed(case)
    if lines := diagnosis.runtime_message.splitlines():
        # The runtime names the check first, and the kernel last.
        said = (quote(line) for line in dict.fromkeys([lines[0], lines[-1]]))
        words += f", after the runtime printed {' and '.join(said)}"
    if case.stage == "compare":
        ops = [op for op in case.delegated or {} if "quantize" not in op and "qparams" not in op]
        if 0 < len(ops) <= MOST_SUSPECT_OPS:
            words += f", with {', '.join(quote(op, 80) for op in ops)} delegated"
    return f"{words}, at {quote(diagnosis.location, 200)}" if diagnosis.location else words


def _what_failed(case: Case) -> str:
    if case.stage == "compare" and case.max_error is not None:
        return f"{STAGES[case.stage]}, max error {case.max_error:.3g}"
    stage = "skipped" if case.outcome == "skipped" and not case.stage else STAGES[case.stage]
    stage = "failed" if case.test == EXPORT_COMMAND else stage
    line = quote(error_line(case.error))
    return f"{stage}: {line}" if line else stage


def new_fallbacks(pairs: Iterable[Pair]) -> dict[str, list[Fallback]]:
    """By op, the head's fallbacks that the base did not have for the same reason."""
    by_op: dict[str, list[Fallback]] = defaultdict(list)
    for pair in pairs:
        if not (pair.base and pair.head):
            continue
        growth: Counter[tuple[str, str]] = Counter()
        for sign, case in ((-1, pair.base), (1, pair.head)):
            for each in case.fallbacks:
                growth[each.op, each.reason] += sign * each.count
        known = set(pair.base.fallbacks)
        for each in pair.head.fallbacks:
            if growth[each.op, each.reason] > 0 and each not in known:
                by_op[each.op].append(each)
    return by_op


def fallback_reason(fallbacks: Sequence[Fallback]) -> str:
    """The commonest reason, and a line of a model that it applied to."""
    reasons = Counter(each.reason for each in fallbacks)
    if not reasons:
        return "not recorded"
    reason = max(reasons, key=lambda reason: (bool(reason), reasons[reason]))
    words = quote(reason) or "the partitioner gave no reason"
    if others := sum(map(bool, reasons)) - bool(reason):
        words += f" and {counted(others, 'other reason')}"
    source = next((each.source for each in fallbacks if each.reason == reason and each.source), "")
    return f"{words}, at {quote(source, 120)}" if source else words


def part_name(part: str) -> str:
    backend = part.removeprefix("delegate:")
    if backend != part:
        return f"{quote(backend, 60)} delegate data"
    return part if part in ("program", "weights", "constants", "padding") else quote(part, 60)


def total(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """The sum of each count, the furthest from zero first."""
    sums: dict[str, int] = {}
    for each in counts:
        for name, count in each.items():
            sums[name] = sums.get(name, 0) + count
    return dict(sorted(sums.items(), key=lambda item: (-abs(item[1]), item[0])))


def byte_totals(findings: Sequence[Finding]) -> tuple[int, int]:
    return (
        sum(each.base_bytes or 0 for each in findings),
        sum(each.head_bytes or 0 for each in findings),
    )


def byte_change(before: int, after: int) -> str:
    percent = percent_change(before, after)
    return signed_size(after - before) + (f" ({percent})" if percent else "")


def where(findings: Sequence[Finding]) -> str:
    """The parts of the PTEs that moved."""
    parts = {part: n for part, n in total(each.parts for each in findings).items() if n}
    if not parts:
        return "parts not known"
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


def op_changes(ops: Mapping[str, int], most: int = 3) -> str:
    moved = [f"{quote(name, 80)} {count:+,}" for name, count in list(ops.items())[:most] if count]
    return ", ".join(moved) + (f" and {len(ops) - most:,} more" if len(ops) > most else "")
