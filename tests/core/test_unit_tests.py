"""What a unit test that the diff called for can say about a PR, and what it cannot."""

import pytest
from msgspec.structs import replace

from bot.core.run import Case, ChangedLine, ChangedSources, Diagnosis, Gap, Selection
from tests.builders import (
    HEAD_COMMIT,
    bare,
    case,
    comparison,
    failed,
    gap_kinds,
    kinds,
    run,
    undelegated,
    usage,
)

FILE = "backends/arm/test/test_a.py"
TEST = {"test": f"{FILE}::test_a", "flow": "direct"}
NO_PACKAGE = "ModuleNotFoundError: No module named 'tosa_serializer'"
NO_OP = "AttributeError: '_OpNamespace' 'llama' object has no attribute 'rule'"
WRONG = "AssertionError: wrong"
PASSES = bare(**TEST, ended_test=False)


def fails(error, index=0, **fields):
    return bare(index=index, **TEST | {"outcome": "failed", "stage": "test"} | fields, error=error)


def unimportable(error):
    return Case(FILE, 0, "", "failed", "collect", error)


def compared(before, after, *, edited=False, native="", source="a.cpp", **fields):
    selection = Selection(("xnnpack",), ("operators",), tests=(FILE,))
    shared = {"selection": selection, "flows": run().flows}
    base = run(case(), *before, **shared, test_files={FILE: "old"} if before else {"x": ""})
    head = run(
        case(),
        *after,
        **shared,
        commit=HEAD_COMMIT,
        test_files={FILE: "new" if edited else "old"},
        changed_sources=ChangedSources({native: (source,)} if native else {}),
        **fields,
    )
    return comparison(base, head)


def left_out(result):
    return [note for note in result.report.notes if note.startswith("Left out")]


@pytest.mark.parametrize(
    ("before", "after", "options"),
    [
        ([fails(NO_PACKAGE)], [fails(NO_PACKAGE)], {}),
        ([fails(WRONG)], [fails(WRONG)], {}),
        ([fails("RuntimeError: the old kernel failed")], [fails(NO_OP)], {}),
        ([fails("no FVP", outcome="disabled")], [fails("no FVP", outcome="disabled")], {}),
        ([unimportable(NO_PACKAGE)], [unimportable(NO_OP)], {}),
        ([], [fails("Skipped: it needs the network", outcome="disabled")], {}),
        ([], [fails("AssertionError: Torch not compiled with CUDA enabled")], {}),
        ([], [fails(NO_OP)], {}),
        ([], [unimportable(NO_PACKAGE)], {}),
        ([PASSES], [fails(NO_PACKAGE)], {"edited": True}),
        ([PASSES], [fails(NO_PACKAGE, outcome="skipped")], {"edited": True}),
        ([PASSES], [unimportable(NO_OP)], {"native": "core"}),
        ([], [fails(WRONG)], {"native": "core"}),
    ],
)
def test_what_cannot_work_here_is_named_and_is_no_finding(before, after, options):
    result = compared(before, after, **options)
    assert (kinds(result), gap_kinds(result)) == ([], [])
    [note] = left_out(result)
    assert "`test_a.py`" in note and after[0].error in note


@pytest.mark.parametrize(
    ("after", "options"),
    [
        (fails(WRONG), {}),
        (fails(WRONG), {"edited": True}),
        (fails(WRONG), {"native": "vulkan"}),
        (fails(NO_PACKAGE), {}),
        (fails(NO_OP), {}),
        (fails(NO_OP), {"edited": True}),
        (fails("Skipped: No module named 'executorch.fold'", outcome="skipped"), {"edited": True}),
        (fails("RuntimeError: Missing out variants: {'et_copy::_d2h'}"), {"edited": True}),
        (fails(WRONG, test=f"{FILE}::RenamedClass::test_a"), {"edited": True}),
        (unimportable(NO_PACKAGE), {}),
        (unimportable("ImportError: cannot import name 'Fold'"), {"edited": True}),
        (fails("Skipped: it needs the network", outcome="disabled"), {}),
    ],
)
def test_a_test_that_worked_on_the_base_can_show_a_regression(after, options):
    result = compared([PASSES], [after], **options)
    assert (result.report.verdict, left_out(result)) == ("regressed", [])


@pytest.mark.parametrize(
    ("before", "after", "options", "kind"),
    [
        ([], [fails(WRONG)], {}, "added"),
        ([], [unimportable("NameError: x")], {}, "new_failure"),
        ([fails(NO_PACKAGE)], [fails("TypeError: x")], {}, "changed_failure"),
        ([unimportable("NameError: x")], [unimportable("TypeError: x")], {}, "changed_failure"),
        ([PASSES], [fails(WRONG)], {"native": "core"}, "new_failure"),
        ([PASSES], [fails(WRONG)], {"edited": True, "native": "arm"}, "new_failure"),
        ([fails(WRONG)], [fails(WRONG), fails(WRONG, test=f"{FILE}::test_new")], {}, "added"),
        ([PASSES], [fails(WRONG, reruns=("passed",))], {}, "flaky"),
        ([PASSES], [], {"edited": True}, "removed"),
    ],
)
def test_what_is_shown_and_fails_no_status(before, after, options, kind):
    result = compared(before, after, **options)
    assert (kinds(result), gap_kinds(result)) == ([kind], [])
    assert {finding.severity for finding in result.report.findings} == {"changed"}


@pytest.mark.parametrize(("has_run", "severity"), [(True, "regressed"), (False, "changed")])
def test_an_input_of_the_build_that_the_tests_ran_needs_no_build(has_run, severity):
    generator = "codegen/tools/gen_oplist.py"
    ran = usage({(generator if has_run else "exir/a.py", ""): [""]})
    result = compared([PASSES], [fails(WRONG)], native="core", source=generator, usage=ran)
    assert [finding.severity for finding in result.report.findings] == [severity]


def test_what_a_test_lowers_before_it_needs_a_simulator_is_compared():
    ending = fails("FileNotFoundError: no FVP", 1, outcome="disabled")
    before, after = ([make(**TEST, outcome="lowered"), ending] for make in (case, undelegated))
    result = compared(before, after)
    assert result.report.verdict == "regressed" and left_out(result)
    assert compared(before, after, edited=True).report.verdict == "changed"


def test_a_stock_test_is_not_taken_for_a_unit_test_whose_path_ends_alike():
    selection = Selection(("xnnpack",), ("operators",), tests=("exir/test/operators/test_ops.py",))
    side = run(case(), failed("test_sub"), case("test_mul"), selection=selection)
    assert kinds(comparison(side, side)) == ["broken_trunk"]


def test_an_edited_test_may_stop_lowering():
    assert gap_kinds(compared([case(**TEST, outcome="lowered")], [PASSES], edited=True)) == []


def test_one_line_says_which_new_tests_fail_on_the_bases_code():
    outcomes = {"a": "failed", "b": "unimportable", "c": "passed", "d": None}
    new = [replace(PASSES, test=f"{FILE}::test_{n}", on_base=each) for n, each in outcomes.items()]
    assert compared([], new).report.notes == (
        "New tests that fail on the base's code: 2 of 3 (1 at import). "
        "Passing there too: `test_c`.",
    )


@pytest.mark.parametrize(("result", "verdict"), [(PASSES, "clean"), (fails(WRONG), "uncovered")])
def test_a_test_that_is_left_out_covers_nothing(result, verdict):
    code, selection = "backends/arm/a.py", Selection(("xnnpack",), ("operators",), tests=(FILE,))
    base = run(case(), result, selection=selection, flows=run().flows)
    changed = {"changes": {code: ("f",)}, "lines": {code: (ChangedLine(2, "f"),)}}
    head = replace(base, **changed, usage=usage({(code, "f"): [result.test]}))
    assert comparison(base, head).report.verdict == verdict


@pytest.mark.parametrize(
    ("place", "found"), [("exir/cord.py:3", ["new_failure"]), (f"{FILE}:3", [])]
)
def test_an_edit_to_its_file_does_not_excuse_a_bad_import_in_the_product(place, found):
    broken = fails(NO_PACKAGE, diagnosis=Diagnosis(place))
    assert (
        kinds(compared([PASSES], [broken], edited=True, changes={"exir/cord.py": ("",)})) == found
    )


def test_a_run_that_was_cut_short_has_one_gap_for_all_that_it_lacks():
    result = compared([PASSES], [], gaps=(Gap("cut_short", "The budget ran out."),))
    assert [gap.kind for gap in result.report.gaps] == ["cut_short"]
