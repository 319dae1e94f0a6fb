"""Counts the one-line mutants that the suites let pass and the search kills.

python -m tests.benchmarks.mutants choose xnnpack >> mutants.tsv    # or exir, or arm
python -m tests.benchmarks.mutants search mutants.tsv

A row whose last column says why its mutant is harmless is left out.
"""

import argparse
import ast
import csv
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import namedtuple
from pathlib import Path

from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.settings import Settings
from bot.core.usage import IMPORTING
from bot.diff.lines import says_nothing
from bot.measure.side.workspace import Tuning
from bot.probe.trace.functions import functions_of, statements_of
from bot.suites.generated.model import decoded
from bot.system.host import no_progress
from bot.tasks.demo import create_repository
from bot.tasks.review import open_session, review
from tests.scratch import Result, Scratch

COLUMNS = "flow", "path", "function", "statement", "fault", "harmless"
AREAS = {
    "xnnpack": ("xnnpack", r"backends/xnnpack/(_passes|partition)/"),
    "exir": ("xnnpack", r"exir/(passes|backend)/"),
    "arm": ("arm_tosa_fp", r"backends/arm/(_passes|operator_support|tosa/partitioner)"),
}
MOST_TESTS = 30  # a fault in a statement that more tests run seldom gets past them
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.And: ast.Or, ast.Or: ast.And}
SWAPS |= {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
BATCH = 24
Mutant = namedtuple("Mutant", "path function statement fault text tests")


def faults(statement):
    """Each is a node on one line, and the text to put in its place."""
    is_exit = isinstance(statement, ast.Return | ast.Continue | ast.Break)
    if is_exit or isinstance(statement, ast.AugAssign):
        yield statement, "pass"
    if isinstance(statement, ast.If):
        yield statement.test, "False"
    header = statement.test if isinstance(statement, ast.If) else getattr(statement, "value", None)
    for node in ast.walk(header) if header else ():
        if isinstance(node, ast.Constant) and type(node.value) in (bool, int):
            yield node, repr(not node.value if type(node.value) is bool else node.value + 1)
        elif isinstance(node, ast.BinOp | ast.BoolOp) and type(node.op) in SWAPS:
            yield (
                node,
                f"({ast.unparse(type(node)(**vars(node) | {'op': SWAPS[type(node.op)]()}))})",
            )
        elif isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
            ops = [SWAPS[type(node.ops[0])](), *node.ops[1:]]
            yield node, ast.unparse(ast.Compare(node.left, ops, node.comparators))


def mutants_of(source, function, number):
    statement = list(statements_of(functions_of(ast.parse(source))[function]))[number].node
    text = ast.unparse(statement)
    if says_nothing(statement) or isinstance(statement, ast.Assert) or text.startswith("why("):
        return
    for node, text in faults(statement):
        if node.lineno == node.end_lineno:
            lines = source.encode().split(b"\n")
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = (
                line[: node.col_offset] + text.encode() + line[node.end_col_offset :]
            )
            yield b"\n".join(lines).decode()


def rare_statements(usage, pattern):
    """In functions that the suites run, those that few tests reach or just miss."""
    for path in (path for path in usage.ran if re.match(pattern, path)):
        for function in filter(None, usage.ran[path]):
            for number in range(len(usage.ran[path][function])):
                tests = usage.users_of_statement(path, function, number)
                before = (usage.has_run(path, function, n) for n in range(number)[-2:])
                if len(tests) <= MOST_TESTS and IMPORTING not in tests and (tests or any(before)):
                    yield path, function, number, tests


def candidates(scratch, usage, pattern, chance):
    places = sorted(rare_statements(usage, pattern))
    for path, function, number, tests in chance.sample(places, len(places)):
        if texts := list(mutants_of(scratch.git("show", f"main:{path}") + "\n", function, number)):
            fault = chance.randrange(len(texts))
            yield Mutant(path, function, number, fault, texts[fault], tests)


def survivors(scratch, base, mutants):
    """They share one run, so no two may have a file or a test in common."""
    if not (tests := {test for each in mutants for test in each.tests}):
        return mutants
    # The record shows that no other test can see the edits.
    keyword = " or ".join(sorted(test.rpartition("::")[2] for test in tests))
    commit = scratch.commit({each.path: each.text for each in mutants})
    flow = base.selection.flows[0]
    head = scratch.drpte("measure", commit, "--fresh", "--flow", flow, "-k", keyword).run("head")
    passing = {case.test for case in head.cases} - {
        (pair.base or pair.head).test
        for pair in compare(base, replace(head, selection=base.selection), Settings()).pairs
        if any(finding.severity == "regressed" for finding in pair.findings)
    }
    return [each for each in mutants if each.tests <= passing]


def choose(scratch, area, count, seed):
    (flow, pattern), chosen = AREAS[area], {}
    base = scratch.drpte("measure", "main", "--flow", flow).run("head")
    waiting = list(candidates(scratch, base.usage, pattern, random.Random(seed)))
    while waiting and len(chosen) < count:
        batch = []
        for each in waiting[:BATCH]:
            if not any(each.path == other.path or each.tests & other.tests for other in batch):
                batch.append(each)
        for each in survivors(scratch, base, batch)[: count - len(chosen)]:
            chosen[each[:2]] = each
            print(flow, *each[:4], "", sep="\t", flush=True)
        waiting = [each for each in waiting if each not in batch and each[:2] not in chosen]


def search(scratch, row, minutes):
    """Returns the calls of the smallest model that kills the mutant, or None."""
    source = scratch.git("show", f"main:{row['path']}") + "\n"
    texts = list(mutants_of(source, row["function"], int(row["statement"])))
    head, out = scratch.commit({row["path"]: texts[int(row["fault"])]}), scratch.home / "searched"
    tuning, start = Tuning(ends_at_a_finding=True), time.monotonic()
    session = open_session(
        scratch.root, [row["flow"]], ["search"], tuning=tuning, search_minutes=minutes
    )
    for kept in Path(os.environ["XDG_CACHE_HOME"]).glob("drpte/search/*.json"):
        kept.unlink()  # No mutant learns from another.
    review(session, "main", head, out, no_progress, follows_diff=False)
    result = Result(0, "", out)
    models = [result.cases("head")[name].model for name in result.findings("new_failure")]
    calls = min((len(decoded(each).calls) for each in models), default=None)
    outcome = f"killed by {calls} ops" if calls else "lives"
    print(row["path"], row["function"], outcome, f"{time.monotonic() - start:.0f} s", flush=True)
    return calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["choose", "search"])
    parser.add_argument("which", help="an area, or a file of rows")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch(Path(home, "repo"), Path(home))
        # A cache that is named keeps the baselines for the next time.
        cache = os.environ.setdefault("XDG_CACHE_HOME", scratch.environ["XDG_CACHE_HOME"])
        scratch.environ["XDG_CACHE_HOME"] = cache
        scratch.root.mkdir()
        create_repository(scratch.root, Path(sys.executable))
        if arguments.step == "choose":
            choose(scratch, arguments.which, arguments.count, arguments.seed)
            return
        rows = csv.DictReader(
            Path(arguments.which).read_text().splitlines(), COLUMNS, delimiter="\t"
        )
        results = [search(scratch, row, arguments.minutes) for row in rows if not row["harmless"]]
    killed = list(filter(None, results))
    median = statistics.median(killed or [0])
    print(f"{len(killed)} of {len(results)} killed; the median model has {median} ops")


if __name__ == "__main__":
    main()
