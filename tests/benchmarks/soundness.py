"""Checks that a run of only the affected tests finds what a fresh run finds, on seeded edits.

python -m tests.benchmarks.soundness --edits 100 [--in-branches]
"""

import argparse
import ast
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from bot.probe.trace.functions import functions_of, statements_of
from bot.tasks.demo import create_repository
from tests.benchmarks.identical import differences
from tests.benchmarks.samples import sample_of_both_suites
from tests.scratch import Scratch


def _wrong(node):
    """An expression to put in the place of this one, if there is one."""
    if isinstance(node, ast.Compare | ast.BoolOp):
        return f"(not ({ast.unparse(node)}))"
    if isinstance(node, ast.Constant) and type(node.value) in (bool, int):
        return repr(not node.value if type(node.value) is bool else node.value + 1)
    return None


def _splices(lines, statement, owner):
    """Each way to make a statement wrong: its kind, a line's number, and that line's new text."""
    node, number = statement.node, statement.node.lineno - 1
    line = lines[number]
    margin = line[: node.col_offset]
    for inner in ast.walk(node):
        if (text := _wrong(inner)) and inner.lineno == inner.end_lineno == node.lineno:
            new = line[: inner.col_offset] + text.encode() + line[inner.end_col_offset :]
            yield "change", number, new
    if margin.strip() or line.lstrip().startswith((b"elif", b"except")):
        return
    yield "insert", number, margin + b"assert False\n" + line
    if node.lineno == node.end_lineno:
        yield "delete", number, margin + b"pass"
    last = node.end_lineno - 1
    yield "append", last, lines[last] + b"\n" + margin + b"assert False"
    if isinstance(node, ast.If | ast.For) and not node.orelse:
        yield "else", last, lines[last] + b"\n" + margin + b"else: assert False"
    # This makes a global name local, and so breaks the paths that do not come here.
    called = (each.func for each in ast.walk(owner) if isinstance(each, ast.Call))
    for name in sorted({each.id for each in called if isinstance(each, ast.Name)}):
        yield "shadow", number, margin + f"{name} = None\n".encode() + line


def mutated(source, function, number, chance):
    """The kind of edit, and the file with one line spliced in at that statement of the block."""
    tree, lines = ast.parse(source), source.encode().split(b"\n")
    owner = functions_of(tree)[function] if function else tree
    statements = list(statements_of(owner))[number : number + 1]
    by_kind = defaultdict(list)
    for statement in (each for each in statements if not isinstance(each.node, ast.match_case)):
        for kind, *splice in _splices(lines, statement, owner):
            by_kind[kind].append(splice)
    if not by_kind:
        return None, None
    kind = chance.choice(sorted(by_kind))
    at, lines[at] = chance.choice(by_kind[kind])
    return kind, b"\n".join(lines).decode()


def random_edits(scratch, run, count, seed, in_branches=False):
    """Mostly of statements that only some tests ran, since any other edit runs everything.

    With `in_branches`, each is one that only some callers of its function reached.
    """
    chance, usage = random.Random(seed), run.usage
    files = scratch.repository.commit("main").entries
    every, rare = [], defaultdict(list)
    for path, name in ((p, name) for p in usage.ran if p in files for name in usage.ran[p]):
        callers = usage.users_of_statement(path, name, 0)
        for number in range(len(usage.ran[path][name])):
            every.append((path, name, number))
            tests = usage.users_of_statement(path, name, number)
            is_rare = len(tests) < len(usage.tests) / 2 and (tests < callers or not in_branches)
            if tests and is_rare and tests <= {case.test for case in run.cases}:
                rare[path, name].append(every[-1])
    seen = set()
    while len(seen) < count:
        places = chance.choice([*rare.values()]) if in_branches or chance.random() < 0.85 else every
        path, function, number = chance.choice(places)
        kind, text = mutated(scratch.git("show", f"main:{path}"), function, number, chance)
        if text and text not in seen:
            seen.add(text)
            yield f"{path}::{function}@{number} {kind}", scratch.commit({path: text})


def _unrecorded(selected, fresh):
    """The statements of the changed functions that a test ran, and the reused record omits."""
    return {
        f"{path}::{name}@{number}": sorted(missed)
        for path, names in selected.changes.items()
        for name in names
        for number in range(len(fresh.usage.ran.get(path, {}).get(name, ())))
        if (
            missed := fresh.usage.users_of_statement(path, name, number)
            - selected.usage.users_of_statement(path, name, number)
        )
    }


def is_sound(scratch, name, head, selection):
    result = scratch.drpte("run", "main", head, *selection)
    selected = result.run("head")
    fresh = scratch.drpte("measure", head, "--fresh", *selection).run("head")
    different = differences(selected, fresh) | _unrecorded(selected, fresh)
    reused = f"{selected.reused_cases} of {len(selected.cases)} reused"
    print(name, result.report["verdict"], reused, different or "same", sep=": ", flush=True)
    return not different


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--in-branches", action="store_true")
    parser.add_argument("--flow", default="xnnpack")
    parser.add_argument("--step", type=int, default=64, help="take every so many tests")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch(Path(home, "repo"), Path(home))
        scratch.root.mkdir()
        create_repository(scratch.root, Path(sys.executable))
        # An edit can make a loop endless.
        scratch.commit({".github/drpte.toml": "timeout = 60\nreruns = 0"}, parent=None)
        keyword = sample_of_both_suites(scratch.root, arguments.step, arguments.seed)
        selection = "--flow", arguments.flow, "-k", keyword, "--jobs", arguments.jobs
        run = scratch.drpte("measure", "main", *selection).run("head")
        edits = random_edits(scratch, run, arguments.edits, arguments.seed, arguments.in_branches)
        return [is_sound(scratch, name, head, selection) for name, head in edits]


if __name__ == "__main__":
    sys.exit(not all(main()))
