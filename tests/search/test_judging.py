"""What a generated model's results mean for the verdict and the comment."""

import pytest

from bot.core.merge import merge_runs
from bot.core.run import Gap
from bot.report.text.comment import render_comment
from bot.search.attempts import Attempt, breaks, judged
from bot.search.causes import symptom_of
from tests import builders
from tests.builders import ADD, HEAD_COMMIT, comparison, gap_kinds, kinds
from tests.search.models import LINEAR_THEN_NORM, TEXT, generated, search_run


def compared(base, head, **fields):
    return comparison(search_run(*base), search_run(*head, commit=HEAD_COMMIT, **fields))


def test_a_model_that_breaks_is_a_new_failure_and_is_shown():
    found = compared([generated()], [generated("failed")])
    assert (found.report.verdict, kinds(found), gap_kinds(found)) == (
        "regressed",
        ["new_failure"],
        [],
    )
    comment = render_comment(found)
    assert "  ```python\n  x = torch.randn([2, 4, 6])\n  self.layer = nn.Linear(6, 4)\n" in comment
    assert "--flow xnnpack --suite search`" in comment


def test_a_model_that_is_not_valid_data_is_not_shown():
    forged = TEXT.replace("[6,4]", '["\\n```\\n@everyone"]')
    comment = render_comment(compared([generated()], [generated("failed", model=forged)]))
    assert "1 New Failure" in comment and "everyone" not in comment


def test_lost_delegation_is_only_a_change():
    found = compared([generated()], [generated(delegated={}, undelegated={ADD: 1})])
    assert (found.report.verdict, kinds(found)) == ("changed", ["delegation_lost"])


def test_a_search_that_finds_nothing_never_says_no_failures():
    found = compared([], [])
    assert found.report.verdict == "clean" and "No Regressions" in render_comment(found)
    assert "No Regressions, 1 Fixed" in render_comment(
        compared([generated("failed")], [generated()])
    )
    assert compared([], [], gaps=(Gap("search_failed", "Why."),)).report.verdict == "inconclusive"


def test_it_does_not_stand_in_for_suites_that_gave_no_case():
    base, head = (
        merge_runs([builders.run(commit=commit), search_run(generated(), commit=commit)])
        for commit in (builders.BASE_COMMIT, HEAD_COMMIT)
    )
    assert "nothing_compared" in gap_kinds(comparison(base, head))


def attempt(outcome="passed", **fields):
    case = generated(outcome, **{"precision": "float32"} | fields)
    return Attempt(LINEAR_THEN_NORM, judged(case), frozenset())


@pytest.mark.parametrize(
    ("base", "head", "is_broken"),
    [
        (attempt(snr_db=130), attempt(snr_db=40), True),  # upstream's tolerance passes this
        (attempt(snr_db=130), attempt(snr_db=40, precision="int8"), False),
        (attempt(snr_db=130), attempt(snr_db=3, steady_snr_db=200), False),  # as when a floor steps
        (attempt(snr_db=52), attempt(snr_db=48), False),
        (attempt(snr_db=20), attempt("failed"), False),
        (attempt(), attempt("no_kernel"), True),
        (attempt("lowered"), attempt("failed"), True),
        (attempt("lowered"), attempt("failed", stage="run"), False),
        (attempt("lowered"), attempt("no_kernel"), False),
        (attempt("lowered"), attempt("no_kernel", stage="serialize"), True),
    ],
)
def test_a_model_breaks_only_if_it_clearly_worked_before(base, head, is_broken):
    assert breaks(base, head) == is_broken


def test_one_check_of_the_runtime_is_one_cause_whichever_kernel_asks_it():
    def symptom(check, kernel):
        error = f"RuntimeError: error: 0x12: Check failed ({check}): ; KernelCall in aten::{kernel}"
        return symptom_of(attempt("failed", stage="run", error=error))

    assert (
        symptom("same_order", "mul") == symptom("same_order", "add") != symptom("in_range", "add")
    )
