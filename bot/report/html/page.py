"""The full report: one HTML file that needs no network."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from bot.core.linking import backends_to_link, kernels_to_link
from bot.core.report import Comparison, Pair
from bot.core.words import counted
from bot.report.html import checked
from bot.report.html.binaries import binaries_data
from bot.report.html.cases import packed_cases
from bot.report.html.offline_page import render_page
from bot.report.summary import headline
from bot.report.summary.causes import Cause
from bot.report.summary.coverage import places_not_run
from bot.report.summary.models import model_behind
from bot.report.summary.reproduce import first_command, script_of
from bot.report.summary.sameness import DIFFERENT, sameness_of
from bot.report.summary.sections import with_short_lists
from bot.report.summary.shipped import link_option, shipped_pairs
from bot.report.summary.totals import fails_on_head, total_rows
from bot.report.summary.weights import weight_sections
from bot.report.summary.whole import Summary
from bot.report.tables.rows import severity_of

STYLES = ("page", "cases", "pictures")
SCRIPTS = (
    *("elements", "unpack", "data", "address", "treemap", "bytes", "weights", "binaries"),
    *("graph", "graph_diff", "detail", "search", "cases", "controls"),
)
MOST_CAUSES = 200
SOURCES = {
    "upstream": "Upstream's reports hold only outcomes, counts of ops and sizes, and name no "
    "commit to reproduce. `drpte run` measures the rest.",
    "files": "A file holds no ops, reasons or order, and was not run. `drpte run` with `export` "
    "measures the rest.",
}


def render_html(comparison: Comparison) -> str:
    summary = Summary(comparison)
    ranked = summary.causes
    return render_page(
        "html/report.html.j2",
        [f"html/{name}.css" for name in STYLES],
        [f"html/{name}.js" for name in SCRIPTS],
        _script_data(comparison, ranked),
        report=comparison.report,
        has_cases=bool(comparison.pairs),
        summary=summary,
        names=headline.side_names(comparison),
        limits=list(headline.limits(comparison)),
        totals=total_rows(comparison),
        severities=Counter(map(severity_of, comparison.pairs)),
        has_overlap=any(len(pair.findings) > 1 for pair in comparison.pairs),
        weights=[each for each in weight_sections(comparison) if each.rows],
        not_run=comparison.report.coverage and places_not_run(comparison.report.coverage),
        causes=ranked[:MOST_CAUSES],
        causes_left_out=len(ranked[MOST_CAUSES:]),
        selected=list(checked.selected(comparison)),
        compared=list(checked.compared(comparison)),
        to_link=_to_link(comparison),
        first_command=lambda cause: first_command(comparison, cause.pairs),
        script_of=lambda cause: script_of(comparison, cause),
        model_behind=model_behind,
        with_short_lists=with_short_lists,
    )


def _to_link(comparison: Comparison) -> dict[str, object] | None:
    programs = [p.head.pte for p in shipped_pairs(comparison) if p.head and p.head.pte]
    if not any(pte.methods for pte in programs):
        return None
    old = [case.pte for case in comparison.base.cases if case.pte and case.is_file]
    kernels = kernels_to_link(programs)
    names = [*backends_to_link(programs), *kernels]
    return {
        "names": names,
        "new": set(names) - {*backends_to_link(old), *kernels_to_link(old)} if old else set(),
        "option": link_option(kernels) if kernels else "",
    }


def _script_data(comparison: Comparison, ranked: Sequence[Cause]) -> dict[str, object]:
    # Pairs go by their identity, since a removed case and an added one can have one id.
    position = {id(pair): at for at, pair in enumerate(comparison.pairs)}

    def positions(pairs: Iterable[Pair]) -> list[int]:
        return sorted({position[id(pair)] for pair in pairs if pair.base or pair.head})

    filters = []
    for key, title, group in _groups_of_findings(ranked):
        if cases := positions(pair for cause in group for pair in cause.pairs):
            is_counted = title.startswith(f"{len(cases):,} ")
            words = title if is_counted else f"{title} ({counted(len(cases), 'case')})"
            filters.append((key, words, cases, _other_set(group[0])))
    if cases := positions(p for p in comparison.pairs if sameness_of(p, comparison) == DIFFERENT):
        filters.append(("other-bytes", f"Other bytes ({counted(len(cases), 'case')})", cases, ""))
    origins = comparison.head.origin, comparison.base.origin
    return {
        "packs": list(packed_cases(comparison)),
        "causes": [positions(cause.pairs) for cause in ranked[:MOST_CAUSES]],
        "failing": positions(filter(fails_on_head, comparison.pairs)),
        "filters": filters,
        "binaries": list(binaries_data(comparison)),
        "caveats": comparison.report.caveats,
        "source": next((SOURCES[each] for each in origins if each in SOURCES), ""),
    }


def _other_set(cause: Cause) -> str:
    """Tells apart the two counts of a kind that is a regression only in some cases."""
    worse, other = (h.noun.split("|")[0] for h in (cause.kind.as_regression, cause.kind.as_change))
    if not (worse and other) or worse == other:
        return ""
    if cause.kind.rows == "sizes":
        return (
            f"A {worse} is past the thresholds. A {other} is within them, or grew for a reason "
            "that its cause gives. No case is both."
        )
    return f"“{worse}” counts as a regression, and “{other}” does not."


def _groups_of_findings(ranked: Sequence[Cause]) -> Iterator[tuple[str, str, list[Cause]]]:
    """What the menu offers: each count of the headline, in its words, and then the other kinds."""
    for title, group in headline.by_noun(ranked).items():
        yield group[0].heading.noun.partition("|")[0].lower().replace(" ", "-"), title, group
    others = defaultdict(list)
    for cause in ranked:
        if not cause.heading.noun:
            others[cause.kind.name].append(cause)
    for name, group in others.items():
        yield f"other-{name.replace('_', '-')}", f"Other: {name.replace('_', ' ')}", group
