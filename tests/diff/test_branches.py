"""Which statements a call must reach to notice an edit."""

import ast

import pytest

from bot.diff.python import python_edit
from bot.probe.trace.functions import statements_of

SOURCE = """
def visit(node, rank):
    "Visits."
    if node.is_skipped:
        return LIMIT
    for user in node.users:
        if rank == 1:
            kept = first()
            second()
        elif rank == 2:
            third()
    try:
        attempt()
    except KeyError:
        recover()
    match rank:
        case 3:
            ...
        case 4:
            def nested():
                if rank:
                    yield fourth()
    import late.module
    return kept
"""


def entries(old, new, source=SOURCE):
    """The first line of each stretch."""
    assert source.count(old) == 1
    reach = python_edit(source.encode(), source.replace(old, new).encode()).reach
    statements = list(statements_of(ast.parse(source).body[0]))
    return reach and [
        ast.unparse(statements[each.start].node).splitlines()[0] for each in reach["visit"]
    ]


@pytest.mark.parametrize(
    ("old", "new", "reached"),
    [
        ("second()", "other()", ["second()"]),
        ("second()", "own = [rank for _ in node]; second(own)", ["second()"]),
        ("second()", "second(); more()", ["second()"]),
        ("            second()\n", "", ["second()"]),
        ("rank == 2", "rank == 5", ["if rank == 2:"]),
        ("third()", "third()\n        else: more()", ["if rank == 2:"]),
        ("elif rank == 2", "elif rank: more()\n        elif rank == 2", ["if rank == 2:"]),
        ("    for user", "    more()\n    for user", ["for user in node.users:"]),
        ("recover()", "other()", ["recover()"]),
        ("KeyError", "LookupError", ["try:"]),
        ("recover()", "recover()\n    except OSError: pass", ["try:"]),
        ("recover()", "recover()\n    finally: more()", ["try:"]),
        ("case 4", "case 4 | 5", ["match rank:"]),
        ("case 4", "case 5: pass\n        case 4", ["match rank:"]),
        ("...", "more()", ["match rank:"]),
        ("fourth()", "other()", ["def nested():"]),
        # These change what a name means in a statement that the edit leaves alone.
        ("third()", "LIMIT = 1", ["return LIMIT", "third()"]),
        ("third()", "[(LIMIT := n) for n in node]", ["return LIMIT", "third()"]),
        ("third()", "from more import LIMIT", ["return LIMIT", "third()"]),
        ("third()", "del fourth", ["third()", "def nested():"]),
        ("third()", "global late", ["third()", "import late.module"]),
        ("kept = first()", "first()", ["kept = first()", "return kept"]),
        # A call of a generator runs none of its body.
        ("third()", "yield", None),
    ],
)
def test_an_edit_starts_at_the_first_statement_that_differs(old, new, reached):
    assert entries(old, new) == reached


def test_super_in_any_branch_adds_to_the_locals():
    source = "def visit(self):\n    if self: first()\n    return locals()"
    assert entries("first", "super", source) == ["first()", "return locals()"]
