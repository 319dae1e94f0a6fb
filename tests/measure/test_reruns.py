"""How one more attempt at a test joins the earlier ones. test_chance.py runs them for real."""

from bot.measure.reruns import merged_attempts
from bot.measure.reuse.rules import doubtful_tests
from tests.builders import bare, case, failed, run

KILLED = bare(outcome="failed", stage="crash", error="killed")


def test_a_base_that_passes_when_tried_again_counts_as_passing():
    first, second = merged_attempts([KILLED], [case(), case(index=1)], is_base=True)
    assert (first.outcome, first.reruns, first.pte) == ("passed", ("failed",), case().pte)
    assert [each.error for each in first.rerun_failures] == ["killed"]
    assert second == case(index=1)


def test_a_flaky_head_keeps_its_failure_and_gains_the_facts_and_the_later_cases():
    again = [case(size=9000, max_error=0.0), case(index=1)]
    first, second = merged_attempts([failed(max_error=1.5)], again, is_base=False)
    assert (first.outcome, first.reruns, first.max_error) == ("failed", ("passed",), 1.5)
    assert (first.pte.size, first.ended_test, second.outcome) == (9000, False, "passed")


def test_an_attempt_that_stops_earlier_says_nothing_of_the_later_cases():
    first, second = merged_attempts([case(), failed(index=1)], [KILLED], is_base=False)
    assert (first.outcome, first.reruns, second.reruns) == ("passed", ("failed",), ())


def test_an_error_after_the_last_lowering_can_go_away():
    ending = bare(index=1, outcome="failed", stage="test")
    assert merged_attempts([case(), ending], [case()], is_base=False)[1].reruns == ("passed",)


def test_an_attempt_that_never_ran_changes_nothing():
    assert merged_attempts([failed()], [bare(outcome="unmeasured")], is_base=True) == [failed()]


def test_only_what_the_machine_may_have_caused_is_doubtful():
    doubtful = [
        KILLED,
        failed("test_disk", stage="serialize", error="OSError: [Errno 28] No space left"),
        case("test_flaky", reruns=("failed",)),
        failed(test="tests/test_net.py::test_net[xnnpack]"),
    ]
    settled = [case("test_passes"), failed("test_wrong", reruns=("failed",))]
    assert doubtful_tests(run(*doubtful, *settled)) == {each.test for each in doubtful}
