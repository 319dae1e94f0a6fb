import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from bot.core.run import Step
from bot.report.tables.rows import print_debug_table, render_tsv
from tests.builders import bare, case, comparison, failed, pte, undelegated

XNNPACK = "XnnpackBackend"
TRACE = (
    Step("delegate", 0, XNNPACK, XNNPACK, (1, 2)),
    Step("event", 0, "Convolution #1", XNNPACK, (), "0012"),
    Step("kernel", 1, "aten::mul.out", handles=(3, 7)),
    Step("kernel", 2, "aten::add.out", handles=(3,)),
)
SOURCE_OPS = {1: "aten::convolution", 2: "aten::relu", 3: "aten::addcmul"}


def traced(**fields):
    return case(**{"trace": TRACE, "source_ops": SOURCE_OPS} | fields)


def rows_of(base, head, **options):
    text = render_tsv(comparison(base, head), **options)
    header, *rows = csv.reader(io.StringIO(text), dialect="excel-tab", strict=True)
    assert len(text.splitlines()) == text.count("\n") == len(rows) + 1
    assert text.count("\t") == (len(header) - 1) * (len(rows) + 1)
    return [dict(zip(header, row, strict=True)) for row in rows]


def error_cell(error):
    (row,) = rows_of([case()], [failed(error=error)])
    return row["head_error"]


def terminal(base, head):
    console = Console(file=io.StringIO(), width=200)
    print_debug_table(comparison(base, head), console)
    return console.file.getvalue()


def test_a_row_per_case_gives_both_sides():
    kept, lost = rows_of([case("a"), case("b")], [case("a"), undelegated("b", size=1048)])
    assert (kept["severity"], kept["findings"], kept["pte_bytes_change"]) == ("clean", "", "0")
    assert (lost["case"], lost["severity"]) == ("operators/test_ops.py::b[xnnpack]#0", "regressed")
    assert {"delegation_lost", "size_shrank"} <= set(lost["findings"].split())
    assert (lost["base_delegated_ops"], lost["head_delegated_ops"]) == ("1", "0")
    assert (lost["head_pte_bytes"], lost["pte_bytes_change"]) == ("1048", "-1000")
    assert lost["head_snr_db"] == "120.000"


def test_a_missing_fact_is_empty():
    (row,) = rows_of([case()], [bare(outcome="failed", stage="crash")])
    known = {name for name, cell in row.items() if cell and name.startswith(("head", "pte"))}
    assert known == {"head_outcome", "head_stage"}


def test_a_delegate_that_logged_nothing_did_not_run_zero_kernels():
    (row,) = rows_of([undelegated()], [case(delegate_kernels={}, pte=pte(planned_memory=None))])
    assert (row["base_delegate_kernels"], row["head_delegate_kernels"]) == ("0", "")
    assert row["head_planned_memory_bytes"] == ""


def test_a_case_that_was_not_measured_is_not_clean():
    base = [case("a"), case("a", 1), case("b")]
    _, unreached, stopped = rows_of(base, [failed("a"), bare("b", outcome="unmeasured")])
    assert (unreached["severity"], unreached["head_outcome"]) == ("unmeasured", "absent")
    assert stopped["severity"] == "unmeasured"


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "+1", "-1", "@SUM(A1)", " =1", "\uff1d1", '"=1"', "'kept"),
        *("1-2", "1,2", "(1)", "0012", "1e5", "50%", "$5", "12:30", ".5", "#N/A"),
        *("TRUE", "false ", "Mar-1", "SEPT2", "dec1", "May 5, 2020"),
        *("Mon Jan 5 2020", "Monday, January 5, 2020", "Tue 1/5/20"),
    ],
)
def test_what_a_spreadsheet_would_convert_is_marked_as_text(text):
    assert error_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["aten::add.out", 'say "no", twice; ok', "margin 1", "naïve"])
def test_ordinary_text_is_unchanged(text):
    assert error_cell(text) == text


def test_separators_and_control_characters_are_escaped():
    assert error_cell("a\t=1\r\n=2\\n\x1b\u202e") == r"a\t=1\r\n=2\\n\x1b\u202e"


def test_a_comma_or_semicolon_cannot_start_a_cell():
    assert '\t"a;=1"\n' in render_tsv(comparison([case()], [failed(error="a;=1")]))


def test_a_cell_never_overflows_into_the_next():
    cell = error_cell("a" + "\U0001f600" * 40_000 + "=1")
    assert len(cell.encode("utf-16-le")) // 2 < 32_767
    assert cell.endswith("(24003 more characters)")


@settings(derandomize=True, deadline=None)
@given(st.text(min_size=1))
def test_any_text_can_be_read_back(text):
    cell = error_cell(text)
    assert cell[0] in "'[" or cell[0].isalpha()
    escaped = cell.removeprefix("'").encode("ascii", "backslashreplace")
    assert escaped.decode("unicode_escape") == text


def test_a_row_per_step_with_debug_data():
    rows = rows_of([traced()], [traced()], debug_data=True)
    assert [row["side"] for row in rows] == ["base"] * 4 + ["head"] * 4
    columns = ("backend", "attribution", "debug_handles", "source_ops", "merged_into_step")
    assert [tuple(row[name] for name in columns) for row in rows[:4]] == [
        (XNNPACK, "partition", "[1, 2]", "aten::convolution, aten::relu", ""),
        (XNNPACK, "none", "", "", ""),
        ("", "own", "[3, 7]", "aten::addcmul, ?", "3"),
        ("", "own", "[3, 7]", "aten::addcmul, ?", ""),
    ]
    assert rows[1]["delegate_debug_data"] == "'0012"
    assert "no handles" in rows[1]["note"]


def test_missing_steps_and_events_say_why():
    base = traced(trace=TRACE[:1], unavailable={"kernels": "no ETDump"})
    head = case(unavailable={"handles": "no handle map"})
    rows = rows_of([base], [head, bare("z", outcome="disabled")], debug_data=True)
    assert [row["note"] for row in rows] == [
        "no events were recorded inside the delegate: no ETDump",
        "no steps were recorded: no handle map",
        "the case is absent",
        "no steps were recorded: the case has no PTE",
    ]
    assert rows[1]["step"] == rows[1]["instruction"] == ""


def test_the_terminal_gives_equal_sides_once_and_different_sides_apart():
    same = terminal([traced()], [traced()])
    assert same.count("Convolution #1") == 1
    assert "[1, 2] (partition)" in same
    assert "[3, 7] (merged into step 3)" in same
    apart = terminal([traced()], [traced(trace=TRACE[:2])])
    sides = [line.split()[0] for line in apart.splitlines() if "Convolution #1" in line]
    assert sides == ["base", "head"]


def test_the_terminal_acts_on_no_text():
    text = "[bold]x[/nope] :smile: \x1b[2J\n::error::x ##[error]"
    step = Step("event", 0, text, text, (1,), text)
    hostile = traced(name=text, trace=(step,), source_ops={1: text})
    shown = terminal([hostile], [hostile])
    assert shown.count("[bold]x[/nope] :smile:") == 5
    assert not any(trigger in shown for trigger in ("\x1b", "::error::", "##["))
