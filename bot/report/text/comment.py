"""The comment on a pull request, as GitHub's Markdown."""

from urllib.parse import quote

from bot.core.report import Comparison
from bot.report.summary.sections import MOST_ROWS
from bot.report.summary.whole import Summary
from bot.report.templates import render

SCREEN_ROWS = 12  # shared by the open sections; the rest of their rows are folded


def render_comment(
    comparison: Comparison,
    *,
    report_url: str = "",
    pr_number: int | None = None,
    limit: int = 60_000,
) -> str:
    """`limit` is in UTF-8 bytes, which is how GitHub measures a check run's text."""
    summary = Summary(comparison, pr_number)
    open_sections = sum(not section.folded for section in summary.sections)
    url = quote(report_url, safe=":/?&=#%+@,;")
    open_rows = min(5, max(1, SCREEN_ROWS // max(1, open_sections)))
    context = {"summary": summary, "report_url": url, "open_rows": open_rows}
    for rows in (MOST_ROWS, 10, 5, 2, 1, 0):
        text = render("comment.md.j2", most_rows=rows, **context)
        if len(text.encode()) <= limit:
            return text
    return f"Dr. PTE: {comparison.report.verdict}. The rest was left out.\n"[:limit]
