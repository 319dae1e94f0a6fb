"""Which of the changed code some case ran, and the verdict when none did."""

from bot.core.run import ChangedLine, Gap, Selection
from bot.github.publish.annotations import line_notes
from bot.report.html.page import render_html
from bot.report.text.comment import render_comment
from bot.tasks.outputs import EXIT_STATUS
from tests.builders import (
    HEAD_COMMIT,
    bare,
    case,
    comparison,
    failed,
    gap_kinds,
    having_run,
    pte,
    run,
)

FILE = "backends/qualcomm/builders/op_add.py"


def compared(functions, ran=None, base_ran=None, head=None, **fields):
    """Each of the functions has one changed line."""
    changes, gone = {FILE: functions}, fields.get("deleted", {}).get(FILE, ())
    lines = (ChangedLine(0 if name in gone else n, name) for n, name in enumerate(functions, 10))
    fields.setdefault("lines", {FILE: tuple(lines)})
    after = run(
        head or case(), commit=HEAD_COMMIT, changes=changes, usage=having_run(ran or {}), **fields
    )
    return comparison(run(case(), usage=having_run(base_ran or {})), after)


def test_a_change_that_nothing_ran_gets_no_tick():
    result = compared(("Add.define",))
    comment = render_comment(result)
    assert (result.report.verdict, EXIT_STATUS["uncovered"]) == ("uncovered", 0)
    assert "Not Covered, as no case ran the changes to `backends/qualcomm`" in comment
    assert "✅" not in comment and "No Failures" not in comment
    assert f"`{FILE}`: line 10; all of `Add.define`" in comment
    assert f"<code>{FILE}</code>: line 10" in render_html(result)


def test_importing_a_file_covers_its_tables_and_none_of_its_functions():
    assert compared(("",), {FILE: ("",)}).report.verdict == "clean"
    assert compared(("Add.define",), {FILE: ("",)}).report.verdict == "uncovered"
    assert compared(("",)).report.verdict == "uncovered"


def test_a_tick_needs_four_fifths_of_the_changed_lines():
    enough, short = (compared(tuple(names), {FILE: "abcd"}) for names in ("abcde", "abcef"))
    assert (enough.report.verdict, short.report.verdict) == ("clean", "uncovered")
    assert short.report.coverage.lines_not_run == {FILE: (13, 14)}
    assert short.report.coverage.not_run == (f"{FILE}::e", f"{FILE}::f")
    comment = render_comment(short)
    assert "✅" not in comment and "Only 60% of the Changed Lines Ran" in comment
    assert "3/5" in comment and "lines 13-14" in comment
    assert "✅" in render_comment(enough)


def test_a_change_in_size_earns_no_tick_for_lines_that_did_not_run():
    comment = render_comment(compared(("a", "b"), {FILE: "a"}, head=case(size=2056)))
    assert "✅" not in comment and "Only 50% of the Changed Lines Ran" in comment


def test_a_branch_that_no_case_took_is_not_covered_by_its_function():
    result = compared(("a",), {FILE: "a"}, lines={FILE: (ChangedLine(7, "a", 3),)})
    assert (result.report.verdict, result.report.coverage.run) == ("uncovered", 1)


def test_a_run_with_no_record_of_lines_is_judged_by_its_functions():
    verdicts = [compared(("a", "b"), {FILE: ran}, lines=None).report.verdict for ran in ("a", "")]
    assert verdicts == ["clean", "uncovered"]


def test_no_failures_is_said_only_if_all_the_changed_code_ran():
    assert "No Failures" in render_comment(compared(("a",), {FILE: ("a",)}))
    comment = render_comment(compared(tuple("abcde"), {FILE: "abcd"}))
    assert "No Regressions" in comment and "No Failures" not in comment


def test_each_stretch_of_missed_lines_is_annotated():
    notes = line_notes(compared(tuple("abcd"), {FILE: "b"}), [])
    assert [(each.path, each.line, each.more_lines) for each in notes] == [
        (FILE, 12, 1),
        (FILE, 10, 0),
    ]


def test_a_deleted_function_is_covered_if_the_base_ran_it():
    gone = {FILE: ("gone",)}
    assert compared(("gone",), base_ran=gone, deleted=gone).report.verdict == "clean"
    assert compared(("gone",), deleted=gone).report.verdict == "uncovered"


def test_an_edit_that_only_the_base_ran_is_not_covered():
    result = compared(("", "edited"), base_ran={FILE: ("edited",)})
    assert (result.report.verdict, result.report.coverage.run) == ("uncovered", 0)


def test_findings_and_gaps_come_first():
    assert compared(("a",), head=failed()).report.verdict == "regressed"
    assert compared(("a",), head=case(size=2056)).report.verdict == "changed"
    assert compared(("a",), gaps=(Gap("pins", "It moved."),)).report.verdict == "inconclusive"


def test_a_chosen_test_file_is_left_out_only_if_neither_side_imports_it():
    selection = Selection(("xnnpack",), ("operators",), tests=("llm/tests",))

    def side(error, **fields):
        file = {"test": "llm/tests/test_a.py", "flow": "", "stage": "collect"}
        return run(
            case(), bare(**file, outcome="failed", error=error), selection=selection, **fields
        )

    lacking = side("ModuleNotFoundError: No module named 'later'")
    report = comparison(lacking, lacking).report
    assert report.verdict == "clean" and "No module named 'later'" in report.notes[0]
    assert comparison(lacking, side("SyntaxError", commit=HEAD_COMMIT)).report.verdict != "clean"
    assert comparison(run(case(), selection=selection), lacking).report.verdict != "clean"


def test_a_keyword_need_not_match_in_a_flow_that_the_diff_added():
    def gaps(**fields):
        side = run(case(), selection=Selection(("vulkan", "xnnpack"), ("operators",), **fields))
        return gap_kinds(comparison(side, side))

    assert gaps(keyword="add", optional=("vulkan",)) == []
    assert gaps(keyword="add") == gaps(optional=("vulkan",)) == ["empty"]


def test_a_direct_test_that_stops_lowering_is_a_gap_and_one_that_starts_is_none():
    lowers = case(flow="direct", outcome="lowered")
    plain = bare(flow="direct", outcome="passed", ended_test=False)
    [gap] = comparison([case(), lowers], [case(), plain]).report.gaps
    assert gap.detail.startswith("Only the base lowers a program in")
    assert gap_kinds(comparison([case(), plain], [case(), lowers])) == []


def test_only_a_delegate_that_logs_its_kernels_is_expected_to():
    def caveats(delegate):
        silent = case(pte=pte(delegate_calls={delegate: 1}), delegate_kernels={})
        return list(comparison([silent], [silent]).report.caveats)

    assert (caveats("OpenvinoBackend"), caveats("XnnpackBackend")) == ([], ["kernels"])
