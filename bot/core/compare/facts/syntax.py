"""Changed Python files that no longer compile, whether or not a flow imports them."""

from collections.abc import Iterator

from bot.core.compare.declarations import FindingKind, Heading
from bot.core.report import Finding
from bot.core.run import Run
from bot.core.words import quote

SYNTAX_ERROR = FindingKind(
    "syntax_error",
    "{subject} does not compile",
    rank=5,
    as_regression=Heading("Syntax Error", "in Python that the PR changes", label="new-failures"),
    subjects=lambda finding, _: [finding.case],
    describe=lambda alike: quote(alike.findings[0].detail),
)


def syntax_findings(head: Run) -> Iterator[Finding]:
    for path, error in head.syntax_errors.items():
        yield Finding(SYNTAX_ERROR.name, path, SYNTAX_ERROR.severity, detail=error)
