from collections import Counter

import pytest

from bot.core.compare.matching.shifts import delegation_shift
from tests.builders import case, comparison, failed, kinds, pte, undelegated


def graph(text, **fields):
    """Delegated ops, a bar, then portable ones."""
    inside, outside = (dict(Counter(part.split())) for part in text.split("|"))
    return case(delegated=inside, undelegated=outside, **fields)


@pytest.mark.parametrize(
    ("before", "after", "lost", "gained"),
    [
        ("add relu |", "add | relu", "relu", ""),
        ("add add |", "add | add", "add", ""),
        ("add | relu", "relu | add", "add", "relu"),
        ("linear |", "| permute addmm", "permute addmm", ""),
        ("| permute addmm", "linear |", "", "permute addmm"),
        ("hardswish |", "add mul | clamp", "clamp", ""),
        ("linear | sdpa", "bmm softmax | addmm", "addmm", "sdpa"),
        ("linear | aten::clone aten::clone", "| addmm", "addmm", ""),
        ("add relu |", "add |", "", ""),  # a pass removed it
        ("add | relu", "add |", "", ""),
        ("add |", "add | to_copy", "", ""),  # a pass inserted it
        ("add | silu", "add | sigmoid mul", "", ""),
        ("add aten::clone | silu", "add | sigmoid mul", "", ""),
        ("copy | copy", "copy2 | copy2", "", ""),  # renamed everywhere
    ],
)
def test_shift(before, after, lost, gained):
    shift = delegation_shift(graph(before), graph(after))
    assert shift[:2] == (Counter(lost.split()), Counter(gained.split()))


def split(partitions):
    return {"fingerprint": f"new-{partitions}", "pte": pte(delegate_calls={"Xnn": partitions})}


@pytest.mark.parametrize(
    ("before", "after", "partitions", "lost"),
    [
        ("conv relu |", "conv | relu", 1, "relu"),
        ("conv relu conv relu |", "conv conv mul | exp tanh", 3, "exp tanh"),
        ("conv relu |", "| mm erf", 0, "mm erf"),
        ("conv conv |", "conv conv | erf", 2, "erf"),
        ("conv relu |", "conv relu | argmax", 1, ""),  # a new last step takes nothing away
        ("conv mm | norm", "conv mm mm | norm norm", 2, ""),  # one more layer of the same
        ("conv mm | norm", "conv mm | norm norm norm", 2, "norm norm"),
        ("conv relu |", "conv | aten::clone", 1, ""),
        ("| conv", "| conv erf", 0, ""),
    ],
)
def test_a_changed_model(before, after, partitions, lost):
    shift = delegation_shift(graph(before), graph(after, **split(partitions)))
    assert shift.lost == Counter(lost.split())


def test_a_decomposed_op_is_no_gain_when_counted_by_subtraction():
    before, after = graph("| silu"), graph("silu | sigmoid mul")
    assert not delegation_shift(before, after, by_subtraction=True).gained


@pytest.mark.parametrize(
    ("base", "head", "verdict", "found"),
    [
        (case(), undelegated(), "regressed", ["delegation_lost"]),
        (case(), undelegated(outcome="no_kernel"), "regressed", ["delegation_lost"]),
        (case(outcome="lowered"), undelegated(), "regressed", ["delegation_lost"]),
        (undelegated(), case(outcome="lowered"), "changed", ["delegation_gained"]),
        (failed(), undelegated(), "changed", ["delegation_lost", "fixed"]),
        (
            failed(),
            undelegated(outcome="no_kernel"),
            "regressed",
            ["changed_failure", "delegation_lost"],
        ),
    ],
)
def test_delegation_and_outcome_together(base, head, verdict, found):
    compared = comparison([base], [head])
    assert compared.report.verdict == verdict
    assert [kind for kind in kinds(compared) if "linked" not in kind] == found
