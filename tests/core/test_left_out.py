"""Stock test files that need a package which is not installed."""

import pytest
from msgspec.structs import replace

from bot.core.run import Case
from bot.probe.unimportable import describe_missing_packages
from tests.builders import case, comparison

FILE = "operators/test_audio.py"


@pytest.fixture
def lacking(tmp_path):
    def uncollected(*packages, file=FILE):
        source = tmp_path / "test_audio.py"
        source.write_text(f"import os, {', '.join(packages)}\ndef test_conformer(): ...")
        error = f"ModuleNotFoundError: No module named {packages[0]!r}"
        return Case(file, 0, "", "failed", "collect", error + describe_missing_packages(source))

    return uncollected


def test_a_package_that_neither_side_has_is_a_note(lacking):
    cases = [case(), lacking("absent_audio")]
    result = comparison(cases, cases)
    assert (result.report.verdict, result.report.findings) == ("clean", ())
    assert result.head.notes == (
        "Left out, since neither side has `absent_audio`: `test_conformer`.",
    )


def test_a_new_bad_import_is_a_new_failure(lacking):
    base = [case(), replace(case(), test=f"{FILE}::test_conformer[xnnpack]")]
    report = comparison(base, [case(), lacking("absent_audio")]).report
    assert "new_failure" in {finding.kind for finding in report.findings}


def test_a_second_bad_import_is_not_excused(lacking):
    base, head = lacking("absent_audio"), lacking("absent_audio", "absent_typo")
    assert comparison([case(), base], [case(), head]).report.verdict not in ("clean", "changed")


def test_a_teams_own_file_is_not_excused(lacking):
    cases = [case(), lacking("absent_audio", file="checks/test_audio.py")]
    assert comparison(cases, cases).report.verdict == "inconclusive"
