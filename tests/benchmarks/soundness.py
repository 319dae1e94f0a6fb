"""Checks that a run of only the affected tests finds what a fresh run finds, on seeded edits.

python -m tests.benchmarks.soundness --edits 100
"""

import argparse
import ast
import random
import sys
import tempfile
from pathlib import Path

from bot.core.usage import IMPORTING
from bot.probe.trace.functions import functions_of
from bot.tasks.demo import create_repository
from tests.benchmarks.identical import differences
from tests.benchmarks.samples import sample_of_both_suites
from tests.scratch import Scratch

OTHER_OPERATOR = {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.In: ast.NotIn, ast.NotIn: ast.In}


def _nodes_in(scopes):
    return [node for scope in scopes for statement in scope.body for node in ast.walk(statement)]


def mutated(source, function, chance):
    """The file with one statement of the function, or of the module, made wrong."""
    tree = ast.parse(source)
    functions = functions_of(tree)
    nodes = _nodes_in([functions[function]] if function else [tree])
    if not function:
        in_functions = set(_nodes_in(functions.values()))
        nodes = [node for node in nodes if node not in in_functions]
    chance.shuffle(nodes)
    for node in nodes:
        if isinstance(node, ast.Compare) and type(node.ops[0]) in OTHER_OPERATOR:
            node.ops[0] = OTHER_OPERATOR[type(node.ops[0])]()
        elif isinstance(node, ast.Constant) and type(node.value) in (bool, int):
            node.value = (not node.value) if type(node.value) is bool else node.value + 1
        elif isinstance(node, ast.If):
            node.test = ast.UnaryOp(ast.Not(), node.test)
        elif isinstance(node, ast.Return) and node.value:
            node.value = None
        else:
            continue
        return ast.unparse(tree)
    return None


def random_edits(scratch, run, count, seed):
    """Mostly of functions that only some tests ran, since any other edit runs everything."""
    chance, usage = random.Random(seed), run.usage
    files = scratch.repository.commit("main").entries
    every = [(path, name) for path in usage.ran if path in files for name in usage.ran[path]]
    in_tests = (block for block in every if IMPORTING not in usage.users(block))
    rare = [block for block in in_tests if len(usage.users(block)) < len(usage.tests) / 2]
    seen = set()
    while len(seen) < count:
        names = rare if chance.random() < 0.85 else every
        path, function = chance.choice(names)
        text = mutated(scratch.git("show", f"main:{path}"), function, chance)
        if text and text not in seen:
            seen.add(text)
            yield f"{path}::{function}", scratch.commit({path: text})


def is_sound(scratch, name, head, selection):
    result = scratch.drpte("run", "main", head, *selection)
    selected = result.run("head")
    fresh = scratch.drpte("measure", head, "--fresh", *selection).run("head")
    different = differences(selected, fresh)
    reused = f"{selected.reused_cases} of {len(selected.cases)} reused"
    print(name, result.report["verdict"], reused, different or "same", sep=": ", flush=True)
    return not different


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--flow", default="xnnpack")
    parser.add_argument("--step", type=int, default=64, help="take every so many tests")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch(Path(home, "repo"), Path(home))
        scratch.root.mkdir()
        create_repository(scratch.root, Path(sys.executable))
        # An edit can make a loop endless.
        scratch.commit({".github/drpte.toml": "timeout = 20"}, parent=None)
        keyword = sample_of_both_suites(scratch.root, arguments.step, arguments.seed)
        selection = "--flow", arguments.flow, "-k", keyword, "--jobs", arguments.jobs
        run = scratch.drpte("measure", "main", *selection).run("head")
        edits = random_edits(scratch, run, arguments.edits, arguments.seed)
        return [is_sound(scratch, name, head, selection) for name, head in edits]


if __name__ == "__main__":
    sys.exit(not all(main()))
