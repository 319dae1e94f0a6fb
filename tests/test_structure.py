"""Rules about the project itself that no linter holds."""

import ast
import re
from collections import Counter
from pathlib import Path
from typing import get_args

import msgspec

from bot.backends import all_backends, backend_of
from bot.core.compare.catalogue import FACTS, KINDS
from bot.core.run import FactName
from bot.github.labels import PREFIX, STATUS_LABELS

PROJECT = Path(__file__).parent.parent
SOURCES = sorted((PROJECT / "bot").rglob("*.py"))


def test_the_declarations_fit_together():
    assert {fact.name for fact in FACTS} == set(get_args(FactName))
    assert {fact.shown_with for fact in FACTS} - {""} <= KINDS.keys()
    assert {PREFIX + kind.label for kind in KINDS.values() if kind.label} <= STATUS_LABELS.keys()


def test_every_flow_leads_back_to_its_backend():
    assert all(backend_of(flow) is each for each in all_backends() for flow in each.flows)
    assert backend_of("qnn_8a8w").folders == ("qualcomm",)
    assert backend_of("samsung_int8").folders == ("samsung",)


def test_the_wheel_holds_every_package():
    listed = msgspec.toml.decode((PROJECT / "pyproject.toml").read_bytes())["tool"]["setuptools"]
    found = {".".join(file.parent.relative_to(PROJECT).parts) for file in SOURCES}
    assert set(listed["packages"]) == found | {"bot.templates"}


def test_no_two_types_have_one_name():
    names = Counter()
    for file in SOURCES:
        for node in ast.parse(file.read_bytes()).body:
            target = node.targets[0] if isinstance(node, ast.Assign) else node
            name = getattr(target, "id", node.name if isinstance(node, ast.ClassDef) else "")
            names[name] += bool(re.match(r"[A-Z][a-z]", name))
    assert [name for name, count in names.items() if count > 1] == []
