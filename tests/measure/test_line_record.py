"""The record of the lines that ran, against coverage.py on ExecuTorch's own files."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import coverage
import pytest

from bot.core.usage import IMPORTING
from bot.diff.lines import python_lines

pytestmark = pytest.mark.suite

PACKAGE = Path(next(iter(importlib.util.find_spec("executorch").submodule_search_locations)))
FILES = [
    "backends/xnnpack/partition/config/gemm_configs.py",
    "backends/xnnpack/operators/node_visitor.py",
    "backends/xnnpack/_passes/channels_last_tagged_reshape_pass.py",
    "exir/memory_planning.py",
    "exir/emit/_emitter.py",
]
KEYWORD = "test_conv2d_groups and xnnpack and not int8"
AWKWARD = """
    from __future__ import annotations
    from __future__ import division
    import enum

    class Kind(enum.Enum):
        "Words."
        ONE = 1

    def fails():
        raise KeyError

    def caught(kind):
        "Words."
        try:
            fails()
            kind = None
        except ValueError:
            kind = None
        except KeyError:
            match kind:
                case Kind.ONE if False:
                    kind = None
                case Kind.ONE:
                    yield locals().keys()
        kind = None
"""
AWKWARD_TEST = """
    from executorch.exir import awkward

    def test_awkward(test_runner):
        assert list(next(awkward.caught(awkward.Kind.ONE))) == ["kind"]
        assert awkward.caught.__doc__ == awkward.Kind.__doc__ == "Words."
"""


def test_the_lines_that_ran_are_those_that_coverage_py_sees(executorch, tmp_path):
    selection = "--flow", "xnnpack", "--suite", "operators", "-k", KEYWORD, "--no-shortcuts"
    run = executorch.drpte("measure", "main", *selection).run("head")
    tests = {IMPORTING, *(case.test for case in run.cases)}
    include = ",".join(str(PACKAGE / path) for path in FILES)
    plainly = [sys.executable, "-m", "coverage", "run", f"--include={include}", "-m", "pytest"]
    file = PACKAGE / "backends/test/suite/operators/test_conv2d.py"
    plainly += ["-c", "/dev/null", "-p", "no:cacheprovider", file, "-k", KEYWORD]
    subprocess.run(plainly, cwd=tmp_path, check=True)
    theirs = coverage.Coverage(data_file=tmp_path / ".coverage")
    theirs.load()
    for path in FILES:
        source = (PACKAGE / path).read_bytes()
        _, statements, _, missing, _ = theirs.analysis2(str(PACKAGE / path))
        lines = list(python_lines(b"", source, ()))
        counted = {each.number for each in lines}
        ran = {
            each.number
            for each in lines
            if tests & run.usage.users_of_statement(path, each.block, each.statement)
        }
        assert ran & {*statements} == counted & {*statements} - {*missing}, path
        assert 20 < len(ran) < len(counted) and len(counted) > 0.85 * len(statements), path
        assert counted - set(statements) <= _bare_annotations(source), path


def _bare_annotations(source):
    """Inside a function, these compile to nothing."""
    nodes = ast.walk(ast.parse(source))
    return {node.lineno for node in nodes if isinstance(node, ast.AnnAssign) and not node.value}


def test_lines_after_an_exception_or_a_yield_have_not_run(executorch):
    files = {"exir/awkward.py": AWKWARD, "backends/test/suite/operators/test_a.py": AWKWARD_TEST}
    head = executorch.commit(files)
    selection = "--flow", "xnnpack", "--suite", "operators", "-k", "test_awkward or test_abs_dtype"
    result = executorch.drpte("run", "main", head, *selection)
    text = executorch.repository.text("show", f"{head}:exir/awkward.py")
    first = text.splitlines().index("def caught(kind):") + 2  # the file starts with a blank line
    missed = [
        number - first for number in result.report["coverage"]["lines_not_run"]["exir/awkward.py"]
    ]
    assert (missed, result.report["verdict"]) == ([4, 5, 6, 9, 10, 13], "uncovered")
