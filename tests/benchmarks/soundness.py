"""Checks that a run of only the affected tests finds what a fresh run finds.

python -m tests.benchmarks.soundness -k EXPR --edits 100
python -m tests.benchmarks.soundness -k EXPR --checkout executorch --commits 30
"""

import argparse
import ast
import random
import sys
import tempfile
from pathlib import Path

from bot.probe.functions import functions_of
from bot.tasks.demo import create_repository
from tests.benchmarks.identical import differences
from tests.scratch import Scratch

OTHER_OPERATOR = {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.In: ast.NotIn, ast.NotIn: ast.In}


def mutated(source, function, chance):
    """The file with one statement of the function, or of the module, made wrong."""
    tree = ast.parse(source)
    scope = functions_of(tree)[function].body if function else tree.body
    nodes = [node for statement in scope for node in ast.walk(statement)]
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


def random_edits(scratch, run, count):
    """Mostly of functions that only some tests ran, since any other edit runs everything."""
    chance, callers = random.Random(0), run.reads.callers
    rare = [name for name in callers.functions if len(callers.of(name)) < len(callers.tests) / 2]
    while count:
        names = rare if chance.random() < 0.9 else list(callers.functions)
        path, _, function = chance.choice(names).rpartition("::")
        if text := mutated(scratch.git("show", f"main:{path}"), function, chance):
            count -= 1
            yield f"{path}::{function}", "main", scratch.commit({path: text})


def real_commits(scratch, run, count):
    in_use = [path for path in run.ran if path.endswith(".py")]
    commits = scratch.git("rev-list", "--first-parent", "-n", str(count), "HEAD", "--", *in_use)
    return [(commit[:10], f"{commit}^", commit) for commit in reversed(commits.split())]


def check(scratch, pairs, selection):
    faults = 0
    for name, base, head in pairs:
        selected = scratch.drpte("run", base, head, *selection).run("head")
        fresh = scratch.drpte("measure", head, "--fresh", *selection).run("head")
        different = differences(selected, fresh)
        faults += bool(different)
        reused = f"{selected.reused_cases} of {len(selected.cases)} reused"
        print(name, reused, different or "same", sep=": ", flush=True)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="")
    parser.add_argument("--edits", type=int, default=100)
    parser.add_argument("--checkout", type=Path)
    parser.add_argument("--commits", type=int, default=30)
    arguments = parser.parse_args()
    selection = "--flow", "xnnpack", "-k", arguments.k
    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch(arguments.checkout or Path(home, "repo"), Path(home))
        if not arguments.checkout:
            scratch.root.mkdir()
            create_repository(scratch.root, Path(sys.executable))
        run = scratch.drpte("measure", "HEAD", *selection).run("head")
        if arguments.checkout:
            return check(scratch, real_commits(scratch, run, arguments.commits), selection)
        return check(scratch, random_edits(scratch, run, arguments.edits), selection)


if __name__ == "__main__":
    sys.exit(bool(main()))
