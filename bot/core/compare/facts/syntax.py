"""Changed Python files that no longer compile, whether or not a flow imports them."""

from collections.abc import Iterator

from bot.core.compare.declarations import FindingKind, Heading
from bot.core.patterns import Patterns
from bot.core.report import Finding
from bot.core.run import Case, Run
from bot.core.words import quote

#: A changed Python file no longer compiles, even if nothing imports it.
SYNTAX_ERROR = FindingKind(
    "syntax_error",
    "{subject} does not compile",
    rank=5,
    as_regression=Heading("Syntax Error", "in Python that the PR changes", label="new-failures"),
    as_change=Heading("Excused Syntax Error"),
    subjects=lambda finding, _: [finding.case],
    describe=lambda alike: quote(alike.findings[0].detail),
)


def syntax_findings(head: Run, unstable: Patterns) -> Iterator[Finding]:
    """`unstable` can excuse a file that is not meant to compile, such as a template."""
    for path, error in head.syntax_errors.items():
        is_excused = unstable.matching(Case(path, 0, "", "failed"))
        yield Finding(SYNTAX_ERROR.name, path, "changed" if is_excused else "regressed", "", error)
