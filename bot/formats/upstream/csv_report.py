"""Upstream's CSV reports, as its runner writes them or as a spreadsheet saves them again."""

import ast
import csv
import functools
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import msgspec

from bot.core.errors import InputError
from bot.core.ids import TestId
from bot.core.record import Counts
from bot.core.run import Case
from bot.formats.upstream.reorder import numbered_by_size
from bot.formats.upstream.row import ReportRow, case_from_row

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 50
SIZE = "pte size (kb)"
REQUIRED = ("Test ID", "Flow", "Result", "Delegated Ops", "Undelegated Ops", "PTE Size (Kb)")
ORIGINAL = "Use the report as the suite wrote it."
# This matches a number only if its thousands cannot be mistaken for its decimals.
NUMBER = re.compile(
    r"(?P<whole>\d+|\d{1,3}(?:[\s']\d{3})+|\d{1,3}(?:,\d{3})+(?=\.)|\d{1,3}(?:\.\d{3})+(?=,))"
    r"(?:(?P<mark>[.,])(?P<decimals>\d+))?"
)
RESULT_CELL = re.compile(rf'(^|[{DELIMITERS}])[ "]*(pass|success|fail|skip)\b', re.IGNORECASE)
LITERAL_ERRORS = (SyntaxError, ValueError, TypeError, MemoryError, RecursionError)

Cells = dict[str, str]


def _column(title: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", title).replace("_", " ").lower().split())


def find_header(text: str) -> tuple[int, str] | None:
    """The number of lines above the header, and the delimiter."""
    for above, line in enumerate(islice(io.StringIO(text, newline=""), HEADER_WITHIN_LINES)):
        for delimiter in DELIMITERS:
            titles = {_column(title.strip(' "\r\n')) for title in line.split(delimiter)}
            if {"test id", "result"} <= titles:
                return above, delimiter
    return None


def read_csv_report(text: str, name: str) -> tuple[list[Case], bool]:
    """Returns the cases, and whether some test has several rows with no "Subtest" number."""
    rows = dict(_rows(text, name))
    _check_sizes({cells[SIZE] for cells in rows.values()} - {""}, name)
    numbered: list[Case] = []
    unnumbered: list[Case] = []
    for line, cells in rows.items():
        try:
            case = case_from_row(_test_id(cells), _row(cells))
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {error}. {ORIGINAL}") from None
        (numbered if cells.get("subtest") else unnumbered).append(case)
    unnumbered = numbered_by_size(unnumbered)
    return numbered + unnumbered, any(case.index for case in unnumbered)


def _rows(text: str, name: str) -> Iterator[tuple[int, Cells]]:
    if not (found := find_header(text)):
        raise InputError(f'{name} has no header with "Test ID" and "Result". {ORIGINAL}')
    above, delimiter = found
    lines = io.StringIO(text.replace("\N{NO-BREAK SPACE}", " "), newline="")
    for number, title in enumerate(islice(lines, above), 1):
        if "test_" in title.lower() and RESULT_CELL.search(title):
            raise InputError(
                f"{name}, line {number} is a result above the header, as if the header was sorted "
                f"with the rows. {ORIGINAL}"
            )
    # A lenient reader would take a quote that is never closed for one last, long cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = [_column(title) for title in next(reader)]
        _check_header(header, name)
        last, row = above + 1, header
        for row in reader:
            line, last = last + 1, above + reader.line_num
            if any(cell.strip() for cell in row[len(header) :]):
                raise InputError(f"{name}, line {line} has more cells than the header. {ORIGINAL}")
            cells = {title: cell.strip() for title, cell in zip(header, row, strict=False)}
            if _is_result(cells):
                if any(title.lower() not in cells for title in REQUIRED):
                    raise InputError(f"{name} is cut off at line {line}. Fetch it again.")
                yield line, cells
    except csv.Error as error:
        where = f"line {above + reader.line_num} ({error})"
        raise InputError(f"{name} is cut off or damaged at {where}. Fetch it again.") from None
    if not text.endswith(("\n", "\r")):
        if len(row) < len(header):
            raise InputError(f"{name} is cut off at line {last}. Fetch it again.")
        cut_size = header[-1] == SIZE and not re.search(r"[.,]\d{3}\Z", row[-1])
        if cut_size or (header[-1] == "error" and row[-1] and not text.endswith('"')):
            raise InputError(
                f"{name} ends in {'a size' if cut_size else 'an error'} with no line break, "
                "so it may be cut off. If it is whole, add a line break at its end."
            )


def _is_result(cells: Cells) -> bool:
    """A spreadsheet can also hold empty rows, totals, notes, and the header of a second report."""
    test = cells.get("test id", "").lower()
    if _column(test) == "test id":
        return False
    names_a_test = test.startswith("test_") or TestId.parse(test).name
    return bool(names_a_test or cells.get("flow") or cells.get("result"))


def _check_header(header: list[str], name: str) -> None:
    for title in REQUIRED:
        if (count := header.count(_column(title))) != 1:
            fault = "repeats" if count else "lacks"
            raise InputError(f'{name} {fault} the column "{title}". {ORIGINAL}')


def _check_sizes(sizes: Collection[str], name: str) -> None:
    """Upstream writes bytes / 1000, so "1.392" is easily mistaken for 1,392, or rounded."""
    numbers = [number for size in sorted(sizes) if (number := NUMBER.fullmatch(size))]
    by_mark = {number["mark"]: number[0] for number in numbers}
    decimals = Counter(len(number["decimals"] or "") for number in numbers)
    if "." in by_mark and "," in by_mark:
        fault = f"mixes decimal points and commas ({by_mark['.']} and {by_mark[',']})"
    elif 2 * decimals[0] > len(numbers):
        fault = f"has lost its decimals ({by_mark[None]} could be bytes or kilobytes)"
    # One size in five ends in a zero by chance, so it takes several to show rounding.
    elif decimals[2] == len(numbers) > 3 or (len(numbers) > 7 and max(decimals) < 3):
        fault = f"is rounded ({numbers[0][0]} needs three decimals to give bytes)"
    else:
        return
    raise InputError(f'{name}: "PTE Size (Kb)" {fault}. {ORIGINAL}')


def _decimal(text: str) -> str:
    if not (number := NUMBER.fullmatch(text)):
        return text
    return re.sub(r"\D", "", number["whole"]) + "." + (number["decimals"] or "")


def _count(cells: Cells, title: str) -> int | None:
    if not (text := cells.get(title.lower())):
        return None
    # "1.0" and "1.00" mean one, but "1.000" means a thousand.
    if not (match := re.fullmatch(r"([0-9]{1,9})(?:[.,]00?)?|[0-9]{1,3}[\s.,'][0-9]{3}", text)):
        raise ValueError(f'"{title}" is {text[:40]!r}, not a whole number')
    return int(match[1] or re.sub(r"\D", "", text))


@functools.lru_cache(maxsize=1024)
def _op_counts(text: str, title: str) -> Counts | None:
    try:
        return msgspec.convert(ast.literal_eval(text), Counts) if text else None
    except (msgspec.ValidationError, *LITERAL_ERRORS):
        raise ValueError(f'"{title}" is {text[:40]!r}, not a table of op counts') from None


def _row(cells: Cells) -> ReportRow:
    return ReportRow(
        result=cells["result"],
        detail=cells.get("result detail", ""),
        error=cells.get("error", ""),
        flow=cells["flow"],
        index=_count(cells, "Subtest") or 0,
        delegated_nodes=_count(cells, "Delegated Nodes"),
        undelegated_nodes=_count(cells, "Undelegated Nodes"),
        delegated=_op_counts(cells["delegated ops"], "Delegated Ops"),
        undelegated=_op_counts(cells["undelegated ops"], "Undelegated Ops"),
        kilobytes=_decimal(cells[SIZE]),
        max_error=_decimal(cells.get("output 0 error max", "")),
    )


def _test_id(cells: Cells) -> str:
    """Gives a test pytest's name. Earlier reports joined its flow and parameters with "_"."""
    test, function, flow = cells["test id"], cells.get("test case", ""), cells["flow"].lower()
    if not test or not flow:
        raise ValueError('"Test ID" or "Flow" is empty')
    if "[" in test or not function or not test.lower().startswith(f"{function.lower()}_"):
        return test
    before, found, after = f"{test[len(function) :].lower()}_".partition(f"_{flow}_")
    if not found:
        return test
    parameters = [flow, before.strip("_")]
    if after:  # A model's name goes on with its dtype, and perhaps "dynamic_shape".
        dtype, dynamic, _ = after.partition("_dynamic_shape")
        parameters += ["dynamic_shapes" if dynamic else "static_shapes", dtype.strip("_")]
    return f"{function}[{'-'.join(filter(None, parameters))}]"
