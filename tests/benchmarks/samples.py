"""Keywords that select tests by their place in order, so that a sample is nobody's choice."""

import importlib
import re

from bot.measure.env.install import PACKAGE

OPERATORS = "backends/test/suite/operators"
COMPOSITES = PACKAGE / "suites/composites"


def _operators(repo):
    sources = "".join(file.read_text() for file in sorted((repo / OPERATORS).glob("test_*.py")))
    return [f"{name}[" for name in sorted(set(re.findall(r"def (test_\w+)", sources)))]


def _composites():
    for file in sorted(COMPOSITES.glob("test_*.py")):
        module = importlib.import_module(f"bot.suites.composites.{file.stem}")
        for name, test in vars(module).items():
            for mark in getattr(test, "pytestmark", ()):
                if mark.name == "parametrize" and mark.args[0] == "steps":
                    yield from (f"({name}[ and -{row.id}])" for row in mark.args[1])


def sample(repo, step):
    return " or ".join(_operators(repo)[step // 2 :: step])


def sample_of_both_suites(repo, step, start=0):
    """Without the LSTM tests, each of which would take longer than the rest of a sample."""
    names = [name for name in _operators(repo) if "lstm" not in name] + list(_composites())
    return " or ".join(names[start % step :: step])
