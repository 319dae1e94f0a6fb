"""The history as one HTML file that needs no network."""

from bot.history.entries import BINARIES
from bot.history.overview import ENDINGS, Overview, day
from bot.history.trends import ALL_FLOWS, METRICS, MOST_STEPS
from bot.report.html.offline_page import packed, render_page

STYLES = ("html/page.css", "history/charts.css")
SCRIPTS = (
    *("html/elements.js", "html/unpack.js"),
    *("history/record.js", "history/chart.js", "history/broken.js", "history/views.js"),
)
CASES_IN_A_PACK = 100  # the page unpacks one when a case in it is opened
MOST_CREPT = 50


def render_history(overview: Overview) -> str:
    recorded, cases = overview.timeline.recorded, overview.timeline.cases
    readings = list(cases.values())
    summary = {
        "commits": [
            (c.sha, day(c.time), c.subject[:200], number, each.environment)
            for c, number, each in recorded
        ],
        "names": list(cases),
        "broken": overview.broken,
        "flows": overview.trends,
        "crept": overview.crept[:MOST_CREPT],
    }
    data = {
        "summary": packed(summary),
        "packs": [
            packed(readings[start : start + CASES_IN_A_PACK])
            for start in range(0, len(readings), CASES_IN_A_PACK)
        ],
        "packLength": CASES_IN_A_PACK,
        "metrics": METRICS,
        "endings": ENDINGS,
        "mostSteps": MOST_STEPS,
        "allFlows": ALL_FLOWS,
        "binaries": BINARIES,
        "commitUrl": overview.commit_url,
    }
    return render_page(
        "history/page.html.j2",
        STYLES,
        SCRIPTS,
        data,
        span=overview.span,
        caveats=list(overview.caveats()),
        crept_count=len(overview.crept),
        most_crept=MOST_CREPT,
    )
