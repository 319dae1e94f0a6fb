"""Which tests run again on a stored side, to show that it is not out of date."""

from msgspec.structs import replace

from bot.core.settings import Settings
from bot.measure.reuse.confirming import suspect_tests
from tests.builders import case, comparison, failed, kinds, run, undelegated


def suspects(base, head):
    found = suspect_tests(run(*base), run(*head), Settings())
    return {test.partition("::")[2].partition("[")[0] for test in found}


def timed(*seconds):
    return [case(f"test_{at}", seconds=each) for at, each in enumerate(seconds)]


def test_quick_tests_stand_for_all_that_lost_the_same_op():
    head = [undelegated(f"test_{at}") for at in range(5)]
    assert suspects(timed(9, 0.3, 0.2, 0.4, 0.1), head) == {"test_4", "test_2", "test_1"}
    assert suspects(timed(9, 8, 7, 6, 5), head) == {"test_4"}


def test_each_kind_of_regression_has_its_own_witness():
    head = [undelegated("test_0"), case("test_1", size=9000), case("test_2", size=9000)]
    assert suspects(timed(1, 9, 8), head) == {"test_0", "test_2"}


def test_what_follows_from_lost_delegation_needs_no_witness_of_its_own():
    head = [undelegated(f"test_{at}") for at in range(2)]
    head = [replace(each, pte=replace(each.pte, planned_memory=2**24)) for each in head]
    assert "memory_grew" in kinds(comparison(timed(9, 8), head))
    assert suspects(timed(9, 8), head) == {"test_1"}


def test_every_failure_is_confirmed():
    assert len(suspects(timed(*[9] * 5), [failed(f"test_{at}") for at in range(5)])) == 5
