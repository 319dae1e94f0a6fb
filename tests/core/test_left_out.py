"""Stock test files that need a package which is not installed."""

import pytest
from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.run import Case, Diagnosis, Selection
from bot.core.settings import Settings
from bot.probe.runner.unimportable import describe_missing_packages
from tests.builders import case, comparison, run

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


@pytest.mark.parametrize(
    ("module", "importer", "known", "verdict"),
    [
        ("safetensors", "exir/test/test_new.py", {}, "clean"),
        ("safetensors", "exir/product.py", {}, "regressed"),
        ("executorch.exir.typo", "exir/test/test_new.py", {}, "regressed"),
        ("safetensors", "exir/test/test_new.py", {"exir/test/test_new.py": "a"}, "regressed"),
    ],
)
def test_a_new_test_that_the_diff_calls_for_may_need_a_package(module, importer, known, verdict):
    error, where = f"ModuleNotFoundError: No module named {module!r}", Diagnosis(f"{importer}:2")
    new = Case("exir/test/test_new.py", 0, "", "failed", "collect", error, diagnosis=where)
    selection = Selection(("xnnpack",), ("operators",), tests=("exir/test",))
    base = run(case(), selection=selection, test_files=known)
    assert (
        compare(base, run(case(), new, selection=selection), Settings()).report.verdict == verdict
    )


def test_a_file_that_is_left_out_is_not_counted_as_reused(lacking):
    reused = run(case(), lacking("absent_audio"), reused="as before.", reused_cases=2)
    assert "Head reused 1 of 1 case: as before." in comparison(reused, reused).report.notes
