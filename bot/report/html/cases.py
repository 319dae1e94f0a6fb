"""The cases, as the data that the page's script draws."""

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.advice import advice_on
from bot.core.compare.matching.shifts import kernels_inside
from bot.core.pte import Pte, Slot, Weight
from bot.core.report import Comparison, Pair
from bot.core.run import Case, GraphLine
from bot.core.weights import (
    by_dtype,
    by_layer,
    duplicates,
    layer_of,
    name_of_weight,
    paired,
    type_of_weight,
)
from bot.report.html.graph_order import stretches
from bot.report.html.offline_page import packed
from bot.report.summary.causes import is_shipped
from bot.report.summary.models import model_of
from bot.report.summary.reproduce import first_command
from bot.report.summary.shipped import peak_and_load
from bot.report.tables.rows import severity_of

CASES_A_PACK, MOST_TENSORS = 1000, 500


def packed_cases(comparison: Comparison) -> Iterator[str]:
    """Compressed JSON, a pack at a time, so that the whole of it is never in memory."""
    for start in range(0, len(comparison.pairs), CASES_A_PACK):
        pairs = comparison.pairs[start : start + CASES_A_PACK]
        yield packed([_pair_data(comparison, pair) for pair in pairs])


def _pair_data(comparison: Comparison, pair: Pair) -> dict[str, object]:
    base, head = _side(pair.base), _side(pair.head)
    return {
        "id": pair.id,
        "flow": pair.flow,
        "severity": severity_of(pair),
        "findings": [replace(finding, case="", flow="") for finding in pair.findings],
        "sides": [base] if base == head else [base, head],
        "model": _model(pair),
        "graphs": _graphs(pair),
        "source": model_of(pair.head),
        "footprint": _footprint(pair),
        "command": first_command(comparison, [pair])[0] if pair.head and pair.findings else "",
    }


def _side(case: Case | None) -> tuple[Case, object] | None:
    """Returns the case less what the page never shows, and the order in which its ops run."""
    if case is None:
        return None
    trimmed = replace(
        case,
        test="",
        fingerprint="",
        model="",
        pte=case.pte and replace(case.pte, digest="", methods=None, tensors=None),
        delegate_kernels=kernels_inside(case),
        trace=(),
        graph=None,
        carried_from="",
        source_ops={},
        seconds=0.0,
    )
    return trimmed, stretches(case)


def _footprint(pair: Pair) -> tuple[str, str] | None:
    return peak_and_load(pair.base, pair.head, None) if pair.head and pair.head.load_ms else None


def _graphs(pair: Pair) -> list[tuple[GraphLine, ...] | None] | None:
    """Each distinct graph. A case in which nothing moved has none, to keep the page small."""
    old, new = (case.graph if case else None for case in (pair.base, pair.head))
    if old == new:
        return ([new] if pair.findings else []) if new else None
    return [old, new]


def _model(pair: Pair) -> dict[str, object] | None:
    """Weights, signatures and advice. An unchanged test has none, to keep the page small."""
    old, new = (case.pte if case else None for case in (pair.base, pair.head))
    if not (pair.findings or is_shipped(pair)) or not (new and new.tensors is not None):
        return None
    sides = [pte.tensors if pte else None for pte in (old, new)]
    pairs = paired(sides[0] or (), new.tensors)
    copies = {id(each) for group in duplicates(new.tensors) for each in group[1:]}
    return {
        "dtypes": [None if each is None else by_dtype(each) for each in sides],
        "layers": [None if each is None else by_layer(each) for each in sides],
        "tensors": [
            {
                "name": name_of_weight(each.latest),
                "layer": layer_of(each.latest),
                "is_copy": id(each.new) in copies,
                "base": _weight(each.old),
                "head": _weight(each.new),
            }
            for each in pairs[:MOST_TENSORS]
        ],
        "left_out": len(pairs[MOST_TENSORS:]),
        "advice": [each.sentence for each in advice_on(new)],
        "signatures": [_signatures(pte) if pte else None for pte in (old, new)],
        "has_many_methods": sum(each.computes for each in (new.methods or {}).values()) > 1,
    }


def _weight(weight: Weight | None) -> dict[str, object] | None:
    return {"type": type_of_weight(weight), "size": weight.size} if weight else None


def _signatures(pte: Pte) -> list[str]:
    def words(slots: tuple[Slot, ...] | None) -> str:
        return ", ".join(f"{slot.name}: {slot.words}".removeprefix(": ") for slot in slots or ())

    lines = []
    for name, method in (pte.methods or {}).items():
        if method.inputs is not None:
            lines.append(f"{name}({words(method.inputs)}) → {words(method.outputs)}")
        lines += (f"  keeps {buffer}: {list(shape)}" for buffer, shape in method.state.items())
    return lines + [f"needs {name}" for name in pte.data_files or ()]
