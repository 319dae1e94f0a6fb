"""Why a model's size moved, tensor by tensor, and what would make it smaller."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from bot.core.advice import advice_across, advice_on
from bot.core.compare.facts.size import is_negligible
from bot.core.pte import Pte, Weight
from bot.core.report import Comparison, Pair
from bot.core.weights import WeightPair, by_dtype, name_of_weight, paired, type_of_weight
from bot.core.words import case_name, named, signed_size, size
from bot.report.summary.sections import MOST_ROWS, Row, Section, with_short_lists
from bot.report.summary.shipped import growth_of, shipped_pairs

MOST_TABLES, MOST_TENSORS, FEW_MODELS = 2, 12, 3


def weight_sections(comparison: Comparison) -> Iterator[Section]:
    """Shipped files get these tables. Tests get them only if few changed in size."""
    shipped = shipped_pairs(comparison)
    moved = list(filter(_has_moved, comparison.pairs))
    if len(moved) > FEW_MODELS:
        moved = list(filter(_has_moved, shipped))
    if comparison.report.verdict == "regressed":
        # A comment with a regression shows only the tables that explain a size regression.
        moved = list(filter(_is_too_large, moved))
    alike: dict[Section, list[Pair]] = defaultdict(list)
    for pair in sorted(moved, key=lambda pair: -abs(growth_of(pair)))[:MOST_ROWS]:
        if table := _table(pair):
            alike[table].append(pair)
    for table, pairs in islice(alike.items(), MOST_TABLES):
        names = ", ".join(case_name(pair.id) for pair in pairs)
        yield replace(table, subtitle=f"in {with_short_lists(names)}, {table.subtitle}")
    yield _savings([pair for pair in shipped if pair.findings][:MOST_ROWS], comparison)


def _is_too_large(pair: Pair) -> bool:
    kinds = ("size_grew", "over_budget")
    return any(each.kind in kinds and each.severity == "regressed" for each in pair.findings)


def _has_moved(pair: Pair) -> bool:
    return any(f.kind.startswith("size_") and not is_negligible(f) for f in pair.findings)


def _table(pair: Pair) -> Section | None:
    old, new = (case.pte if case else None for case in (pair.base, pair.head))
    if not (old and new) or old.tensors is None or new.tensors is None:
        return None
    changes = [each for each in paired(old.tensors, new.tensors) if each.growth]
    if 100 * sum(abs(each.growth) for each in changes) <= old.size:
        return None  # The weights moved by under 1% of the file, so they explain nothing.
    rows = tuple(Row(_cells(each), 1) for each in changes[:MOST_TENSORS])
    columns = ("Tensor", "Base", "PR", "Change")
    return Section("WEIGHTS", _dtypes(old, new), rows, len(changes), columns)


def _cells(pair: WeightPair) -> tuple[str, ...]:
    def side(weight: Weight | None) -> str:
        return named(type_of_weight(weight)) if weight else "none"

    return named(name_of_weight(pair.latest)), *map(side, pair), signed_size(pair.growth)


def _dtypes(old: Pte, new: Pte) -> str:
    before, after = by_dtype(old.tensors or ()), by_dtype(new.tensors or ())
    sizes = {name: (before.get(name, 0), after.get(name, 0)) for name in after | before}
    return ", ".join(
        f"{named(name)} {size(was)}" + (" as before" if was == now else f" → {size(now)}")
        for name, (was, now) in list(sizes.items())[:4]
    )


def _savings(pairs: list[Pair], comparison: Comparison) -> Section:
    """The section is folded unless the PR brought a way to save that the base lacked."""
    rows, is_new = [], False
    for pair in pairs:
        before, after = (advice_on(c.pte) if c and c.pte else [] for c in (pair.base, pair.head))
        known = {each.kind for each in before}
        if not (_has_moved(pair) or "memory_grew" in pair.kinds):
            after = [each for each in after if each.kind not in known]
        rows += [(each.kind in known, f"{case_name(pair.id)}: {each.sentence}") for each in after]
        is_new = is_new or any(each.kind not in known for each in after)
    was, now = (
        advice_across({case.test: case.pte for case in run.cases if case.is_file and case.pte})
        for run in (comparison.base, comparison.head)
    )
    if now and pairs:
        rows.insert(0, (bool(was), now.sentence))
        is_new = is_new or not was
    shown = [Row((text,)) for _, text in sorted(rows, key=lambda row: row[0])]
    return Section("WAYS TO SAVE", "", shown, folded=not is_new)
