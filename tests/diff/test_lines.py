"""Which changed lines coverage counts, and which statement stands for each."""

from textwrap import dedent

import pytest

from bot.core.run import ChangedLine
from bot.diff.change import FileChange

SOURCE = """\
LIMIT = 3

def lower(node, alpha=1):
    if node.is_odd:
        return None
    total = add(
        node,
        alpha,
    )
    return total
"""


def lines(new, old=SOURCE, path="a.py"):
    texts = (dedent(each).encode() for each in (old, new))
    return FileChange(path, ("100644", "100644"), "product", *texts).counted_lines


def test_a_change_inside_a_long_statement_is_shown_at_its_own_line():
    assert lines(SOURCE.replace("alpha,\n", "2 * alpha,\n")) == (ChangedLine(8, "lower", 2),)


def test_comments_and_formatting_count_for_nothing_beside_a_real_change():
    new = SOURCE.replace("add(\n        node,\n        alpha,\n    )", "add(node, alpha)  # sum")
    assert lines(new.replace("return None", "return 0")) == (ChangedLine(5, "lower", 1),)


def test_a_statement_that_moves_into_a_branch_has_changed():
    new = SOURCE.replace("    return total", "    if total:\n        return total")
    assert lines(new) == (ChangedLine(10, "lower", 3), ChangedLine(11, "lower", 4))


def test_a_new_default_needs_a_call_and_a_new_header_only_an_import():
    assert lines(SOURCE.replace("alpha=1", "alpha=2")) == (ChangedLine(3, "lower", 0),)
    assert lines(SOURCE + "def new():\n    return 1\n") == (
        ChangedLine(11),
        ChangedLine(12, "new", 0),
    )


def test_a_guard_that_only_goes_is_judged_on_the_base():
    new = SOURCE.replace("    if node.is_odd:\n        return None\n", "")
    assert lines(new) == (ChangedLine(0, "lower", 0), ChangedLine(0, "lower", 1))


@pytest.mark.parametrize(
    "statement",
    ["raise ValueError(node)", "logger.debug(node)", "warnings.warn('old')", "pass", "'Words.'"],
)
def test_a_line_that_only_raises_or_logs_is_left_out(statement):
    assert lines(SOURCE + f"    {statement}\n") == ()


@pytest.mark.parametrize("call", ["torch.log(node)", "catalog.error(node)", "self.log_softmax()"])
def test_a_call_that_only_sounds_like_logging_counts(call):
    assert lines(SOURCE + f"    {call}\n") == (ChangedLine(11, "lower", 4),)


def test_stubs_and_what_only_a_type_checker_reads_are_left_out():
    new = """\
        if TYPE_CHECKING:
            import torch
        class Pass:
            @abc.abstractmethod
            def call(self):
                return None
    """
    assert [line.number for line in lines(new, old="")] == [1, 3]


def test_other_code_counts_each_line_that_is_no_comment():
    new = "int a;\n\n// Words.\nint b;\n*p = 1;\n"
    assert lines(new, old="int a;\n", path="a.cpp") == (ChangedLine(4), ChangedLine(5))
    assert lines("def broken(:\n", old="") == (ChangedLine(1),)


def test_a_line_that_comes_does_not_hide_a_guard_that_goes():
    new = SOURCE.replace("    if node.is_odd:\n        return None\n", "").replace(
        "total\n", "-total\n"
    )
    assert {(each.number, each.statement) for each in lines(new)} == {(0, 0), (0, 1), (8, 1)}
