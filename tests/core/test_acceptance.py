from bot.core.run import Flow, Gap
from bot.github.acceptance import MAX_ITEMISED, Acceptance, concerns
from tests import builders
from tests.builders import bare, case, comparison, failed, undelegated


def still_accepted(base, accepted, later):
    acceptance = Acceptance("maintainer", "why", concerns(comparison(base, accepted), "patch"))
    return acceptance.covers(concerns(comparison(base, later), "patch"))


def test_a_mismatch_that_becomes_a_crash_is_new():
    assert still_accepted([case()], [failed()], [failed()])
    assert not still_accepted([case()], [failed()], [bare(outcome="failed", stage="crash")])


def test_a_mismatch_is_accepted_at_its_size():
    def later(**fields):
        return still_accepted([case()], [failed(max_error=0.0011)], [failed(**fields)])

    assert later(max_error=0.00111)
    assert later(max_error=0.0001)
    assert not later(max_error=9000.0)
    assert not later(max_error=None)
    assert not later(max_error=0.0011, error="Output 0 shape (2,) does not match (3,)")


def test_an_error_is_accepted_and_not_its_stage():
    def raising(error):
        return [bare(outcome="failed", stage="lower", error=error)]

    assert still_accepted([case()], raising("KeyError: add_1"), raising("KeyError: add_2"))
    assert not still_accepted([case()], raising("KeyError: add_1"), raising("IndexError: 0"))


def test_one_more_node_or_another_op_lost_is_larger():
    base = [case(delegated={"aten::a": 2, "aten::b": 1})]

    def losing(a, b):
        kept, lost = {"aten::a": 2 - a, "aten::b": 1 - b}, {"aten::a": a, "aten::b": b}
        return [undelegated(delegated=kept, undelegated=lost)]

    assert still_accepted(base, losing(2, 0), losing(1, 0))
    assert not still_accepted(base, losing(1, 0), losing(2, 0))
    assert not still_accepted(base, losing(2, 0), losing(1, 1))


def test_a_lost_flow_is_accepted_only_for_the_same_patch():
    unbuilt = builders.run(flows={"xnnpack": Flow(state="missing", error="the build failed")})
    compared = comparison([case()], unbuilt)
    accepted = Acceptance("maintainer", "why", concerns(compared, "patch"))
    assert accepted.covers(concerns(compared, "patch"))
    assert not accepted.covers(concerns(compared, "another patch"))


def test_a_gap_is_the_same_on_another_commit_but_not_on_another_shard():
    def with_gap(detail):
        return builders.run(case(), gaps=(Gap("lost_shard", detail),))

    accepted = with_gap("Shard 1 of f888bdf was lost.")
    assert still_accepted([case()], accepted, with_gap("Shard 1 of 0733d17 was lost."))
    assert still_accepted([case()], accepted, with_gap("No result came from shard 1."))
    assert not still_accepted([case()], accepted, with_gap("Shard 2 of f888bdf was lost."))


def test_past_the_limit_only_the_same_set_stays_accepted():
    def sized(size):
        return [case(f"test_{index}", size=size) for index in range(MAX_ITEMISED + 1)]

    assert len(concerns(comparison(sized(2048), sized(9000)), "patch")) == 1
    assert still_accepted(sized(2048), sized(9000), sized(9000))
    assert not still_accepted(sized(2048), sized(9000), sized(9001))
