import csv
import io
import re
from itertools import permutations

import pytest

from bot.core.errors import InputError
from tests.formats.reports import as_run, found, report_of, sample

BASE, HEAD, FIRST_FORM = map(sample, ("base.csv", "head.csv", "first_form.csv"))
ANSWER = {
    ("size_grew", "test_add_dtype[xnnpack-float32]#0"),
    ("new_failure", "test_neg_shapes[xnnpack]#0"),
    ("not_reached", "test_neg_shapes[xnnpack]#1"),
    ("delegation_lost", "test_elu_alpha[xnnpack]#0"),
    ("broken_trunk", "test_conv2d_groups[xnnpack]#0"),
}


def resave(text, cell=str, rows=list, **dialect):
    out = io.StringIO()
    table = [[cell(each) for each in row] for row in csv.reader(io.StringIO(text))]
    csv.writer(out, **dialect).writerows(rows(table))
    return out.getvalue()


def numbers(change):
    return lambda cell: change(cell) if re.fullmatch(r"-?\d+\.\d+", cell) else cell


def grouped(thousands, decimal):
    marks = str.maketrans({",": thousands, ".": decimal})
    return numbers(lambda cell: f"{float(cell):,.3f}".translate(marks))


SPREADSHEETS = {
    "clean": str,
    "decimal commas": lambda text: resave(text, grouped("", ","), delimiter=";"),
    "quoted decimal commas": lambda text: resave(text, grouped("", ",")),
    "German thousands": lambda text: resave(text, grouped(".", ","), delimiter=";"),
    "French thousands": lambda text: resave(text, grouped("\u202f", ","), delimiter=";"),
    "English thousands": lambda text: resave(text, grouped(",", ".")),
    "no trailing zeros": lambda text: resave(text, numbers(lambda cell: f"{float(cell):.10g}")),
    "tabs in UTF-16": lambda text: resave(text, delimiter="\t").encode("utf-16"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "code page": lambda text: ("Résultats\n" + text).encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line break": str.rstrip,
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "upper case": str.upper,
    "lower case": str.lower,
    "all quoted": lambda text: resave(text, quoting=csv.QUOTE_ALL),
    "title": lambda text: 'sep=,\nNightly "run, Monday,,\n\n' + text,
    "empty rows": lambda text: resave(text, rows=lambda t: [r for x in t for r in (x, [""] * 19)]),
    "total": lambda text: text + "Total" + "," * 14 + "13941,,,,\n",
    "sorted": lambda text: resave(text, rows=lambda table: table[:1] + table[:0:-1]),
    "columns moved": lambda text: resave(text, rows=lambda table: [["", *r[::-1]] for r in table]),
    "no error column": lambda text: resave(text, rows=lambda table: [r[:-1] for r in table]),
    "joined twice": lambda text: text + text,
}


@pytest.mark.parametrize("save", SPREADSHEETS.values(), ids=SPREADSHEETS)
def test_a_spreadsheet_gives_the_same_answer(save):
    for base, head in ((save(BASE), HEAD), (BASE, save(HEAD))):
        report = report_of(base, head)
        assert (report.verdict, found(report), report.gaps) == ("regressed", ANSWER, ())
        assert (report.base.pte_bytes, report.head.pte_bytes) == (13_938_177, 13_941_276)


def test_the_first_form_matches_the_second():
    assert found(report_of(FIRST_FORM, HEAD)) == ANSWER
    assert report_of(FIRST_FORM, BASE).verdict == "clean"


@pytest.mark.parametrize(
    ("result", "outcome", "stage"),
    [
        ("Fail (Eager)", "skipped", "export"),
        ("Fail (Export)", "skipped", "export"),
        ("Fail (Quantize)", "failed", "quantize"),
        ("Fail (PTE Run)", "failed", "run"),
        ("Success (Undelegated)", "passed", None),
    ],
)
def test_results_of_the_first_form(result, outcome, stage):
    cases = as_run(FIRST_FORM.replace("Fail (Lowering)", result)).cases
    [case] = [case for case in cases if "conv2d" in case.test]
    assert (case.outcome, case.stage) == (outcome, stage)


def test_a_mismatch_with_other_random_values_is_the_same_failure():
    report = report_of(HEAD, HEAD.replace("on a second line", "on a sec...ine"))
    assert {kind for kind, _ in found(report)} == {"broken_trunk"}


def test_sizes_are_exact():
    assert int(float("1.001") * 1000) == 1000
    assert as_run(BASE).cases[0].pte.size == 1001


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (resave(BASE, numbers(lambda cell: cell.replace(".", ""))), "lost its decimals"),
        (resave(BASE, numbers(lambda cell: f"{float(cell):.2f}")), "is rounded"),
        (BASE.replace("1.408", '"1,408"'), "mixes decimal points and commas"),
        (BASE.replace("13935.776", "13.935.776"), "line 7.*not a size"),
        (BASE.replace("13935.776", "1.39E+04"), "line 7.*not a size"),
        (BASE.replace("1.408", "01. Apr"), "line 4.*not a size"),
        (BASE.replace("Pass", "Bestanden"), "line 2.*not Pass, Fail or Skip"),
        (BASE.replace("{'aten::elu': 1}", "{'aten::elu': -1}"), "line 5.*op counts"),
        (BASE.replace("{'aten::elu': 1}", "[" * 5000), "line 5.*op counts"),
        (BASE.replace("{'aten::elu': 1}", ""), "line 5.*does not add up"),
        (BASE.replace("Undelegated Ops", "Ops"), 'lacks the column "Undelegated Ops"'),
        (BASE.replace("Params", "Result"), 'repeats the column "Result"'),
        (BASE.replace("0.611", "0,611").replace("140.112", "140,112"), "more cells"),
        (BASE + HEAD, "two different results"),
        (BASE.splitlines()[0] + "\n", "no test result"),
        (FIRST_FORM[:-3], "may be cut off"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_doubt_is_named(content, message):
    with pytest.raises(InputError, match=message):
        as_run(content)


@pytest.mark.parametrize("whole", [BASE, FIRST_FORM], ids=["second form", "first form"])
def test_no_cut_is_clean(whole):
    complete = as_run(whole)
    for length in range(len(whole) - 1):
        try:
            cut = as_run(whole[:length])
        except InputError:
            continue
        assert report_of(complete, cut).verdict == "inconclusive", length
        assert report_of(cut, complete).verdict != "clean", length


def test_a_report_cut_inside_its_last_error():
    whole = (
        "Test ID,Flow,Result,Delegated Ops,Undelegated Ops,PTE Size (Kb),Error\n"
        "test_a[xnnpack],xnnpack,Fail,,,,An error occurred\n"
    )
    assert len(as_run(whole).cases) == 1
    with pytest.raises(InputError, match="may be cut off"):
        as_run(whole[:-5])


def first_form(*sizes):
    """One test with a row for each size. None is a failure."""
    header, _, row, *_ = FIRST_FORM.splitlines()
    failure = "test_neg_shapes_xnnpack,test_neg_shapes,xnnpack,xnnpack,Fail (Lowering)" + "," * 10
    rows = [f"{row.removesuffix('1.4')}{size}" if size else failure for size in sizes]
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize(
    ("head", "kinds"),
    [
        ((90.284, 1.408, 13.424), []),
        ((90.284, 1.408, 16.496), ["size_grew"]),
        ((90.284, None), ["new_failure", "not_reached"]),
    ],
)
def test_the_first_form_gives_one_answer_in_any_order(head, kinds):
    reports = [
        report_of(first_form(*before), first_form(*after))
        for before in permutations((90.284, 1.408, 13.424))
        for after in permutations(head)
    ]
    assert sorted(finding.kind for finding in reports[0].findings) == kinds
    assert all(report == reports[0] for report in reports)


def test_the_sorted_first_form_takes_the_numbers_of_the_second():
    backwards = resave(FIRST_FORM, rows=lambda table: table[:1] + table[:0:-1])
    assert found(report_of(backwards, HEAD)) == ANSWER
    assert report_of(backwards, BASE).findings == report_of(BASE, BASE).findings


def test_a_header_that_was_sorted_with_the_rows_is_refused():
    with pytest.raises(InputError, match="line 1 is a result above the header"):
        as_run(resave(BASE, rows=lambda table: sorted(table, reverse=True)))


def test_rounded_sizes_are_refused_without_their_last_zeros_too():
    with pytest.raises(InputError, match="is rounded"):
        as_run(first_form(1.4, 1.41, 1.42, 2.5, 3.17, 9.01, 13.42, 90.28))
