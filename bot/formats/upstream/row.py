"""One lowering as upstream's reports record it, and the Case that it stands for."""

import re
from decimal import Decimal

from msgspec import Struct, field

from bot.core.pte import Pte
from bot.core.record import Count, Counts
from bot.core.run import Case, Outcome, Stage

DECIMAL = re.compile(r"[0-9]{1,12}(\.[0-9]*)?")

# A key is a "Result Detail" less "Failed", or the words in brackets in an early CSV's "Result".
FAILED_STAGES: dict[str, Stage] = {
    "quantization": "quantize",
    "quantize": "quantize",
    "lowering": "lower",
    "unknown failure": "serialize",
    "other": "serialize",
    "pte load": "run",
    "pte run": "run",
    "output mismatch": "compare",
    "process crash": "crash",
}


class ReportRow(Struct, kw_only=True):
    result: str = field(name="Result")
    detail: str = field(name="Result Detail", default="")
    error: str | None = field(name="Error", default="")
    flow: str = field(name="Flow", default="")
    index: Count = field(name="Subtest", default=0)
    # These are null if lowering stopped before the count. Upstream leaves out an empty table.
    delegated_nodes: Count | None = field(name="Delegated Nodes", default=None)
    undelegated_nodes: Count | None = field(name="Undelegated Nodes", default=None)
    delegated: Counts | None = field(name="Delegated Ops", default=None)
    undelegated: Counts | None = field(name="Undelegated Ops", default=None)
    kilobytes: str | float | None = field(name="PTE Size (Kb)", default="")
    max_error: str | float | None = field(name="Output 0 Error Max", default="")


def case_from_row(test: str, row: ReportRow) -> Case:
    """Raises ValueError for a value that upstream does not write."""
    delegated = _ops(row.delegated, row.delegated_nodes, "Delegated")
    undelegated = _ops(row.undelegated, row.undelegated_nodes, "Undelegated")
    if delegated is not None or undelegated is not None:
        delegated, undelegated = delegated or {}, undelegated or {}
    outcome, stage = _outcome(row, lowered=undelegated is not None)
    error = (row.error or "").replace("\r\n", "\n").strip()
    if stage == "compare":  # The later lines hold unseeded values, which differ on every run.
        error = error.partition("\n")[0]
    max_error = str(row.max_error or "")
    return Case(
        test=test,
        index=row.index,
        flow=row.flow.lower(),
        outcome=outcome,
        stage=stage,
        error=error,
        ended_test=outcome != "passed",
        pte=_pte(str(row.kilobytes or "")),
        delegated=delegated,
        undelegated=undelegated,
        max_error=float(max_error) if DECIMAL.fullmatch(max_error) else None,
    )


def _ops(ops: Counts | None, nodes: int | None, column: str) -> Counts | None:
    if nodes is not None and nodes != sum((ops or {}).values()):
        raise ValueError(f'"{column} Ops" does not add up to "{column} Nodes", {nodes}')
    return {} if ops is None and nodes == 0 else ops


def _outcome(row: ReportRow, *, lowered: bool) -> tuple[Outcome, Stage | None]:
    result, _, brackets = row.result.lower().partition("(")
    result, detail = result.strip(), (brackets.rstrip(") ") or row.detail.lower())
    if result in ("pass", "success"):
        return "passed", None
    if result in ("skip", "skipped") or (result == "fail" and detail in ("eager", "export")):
        # The only skip after lowering is for an op that portable kernels cannot run.
        return ("no_kernel", None) if lowered else ("skipped", "export")
    if result == "fail":
        return "failed", FAILED_STAGES.get(detail.removesuffix(" failed"))
    raise ValueError(f'"Result" is {row.result[:40]!r}, not Pass, Fail or Skip')


def _pte(kilobytes: str) -> Pte | None:
    if not kilobytes:
        return None
    if not DECIMAL.fullmatch(kilobytes) or not (size := round(Decimal(kilobytes) * 1000)):
        raise ValueError(f'"PTE Size (Kb)" is {kilobytes[:40]!r}, not a size')
    return Pte(size)
