"""Tests that stop running are a regression, unless the PR edited them."""

import pytest

from bot.report.text.comment import render_comment
from tests.builders import bare, case, comparison, run

NAMES = [f"test_{number}" for number in range(900)]
FILES = {"operators/test_ops.py": "old", "operators/": "old"}


def off(names):
    return [bare(name, outcome="disabled") for name in names]


def verdict(head, base_files=FILES, **edited):
    head_files = base_files and FILES | {
        f"operators/{k}": v for k, v in edited.get("at", {}).items()
    }
    base = run(*map(case, NAMES), test_files=base_files)
    return comparison(base, run(*head, test_files=head_files)).report.verdict


@pytest.mark.parametrize("rest", [[], off(NAMES[1:])], ids=["vanish", "disabled"])
def test_nearly_all(rest):
    head = [case(NAMES[0]), *rest]
    assert verdict(head) == "regressed"
    assert verdict(head, base_files={}) == "regressed"
    assert verdict(head, at={"": "a conftest changed"}) == "regressed"
    assert verdict(head, at={"test_other.py": "new"}) == "regressed"
    assert verdict(head, at={"test_ops.py": "edited"}) == "changed"


@pytest.mark.parametrize("rest", [[], off(NAMES[:3])], ids=["vanish", "disabled"])
def test_a_few(rest):
    head = [*map(case, NAMES[3:]), *rest]
    assert verdict(head) == "regressed"
    assert verdict(head, base_files={}) == "changed"
    assert verdict(head, at={"": "a flow skips them"}) == "changed"


def test_other_parameters_are_no_loss():
    base, head = (
        run(case(), case(test=f"operators/test_ops.py::test_net[{name}]"), test_files=FILES)
        for name in ("resnet18", "resnet50")
    )
    assert comparison(base, head).report.verdict == "changed"


def test_the_heading_counts_them():
    compared = comparison(map(case, NAMES), [case(NAMES[0])])
    assert render_comment(compared).startswith("## ❌ Dr. PTE: 899 Cases Vanished\n")


def test_an_edited_helper_does_not_excuse_most_of_a_small_suite():
    base = run(*map(case, "abcd"), test_files=FILES)
    head = run(case("a"), test_files=FILES | {"operators/": "new"})
    assert comparison(base, head).report.verdict == "regressed"
