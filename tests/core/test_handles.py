from hypothesis import given, settings
from hypothesis import strategies as st

from bot.core.run import Case, Step
from bot.report.tables.handles import HandleGroup, attribute, merge_handles

seeded = settings(derandomize=True, deadline=None)
handle_tuples = st.lists(st.lists(st.integers(1, 30), max_size=4).map(tuple), max_size=12)
OPS = {1: "aten::conv", 2: "aten::relu", 3: "aten::add.Tensor"}


def attributed(*trace):
    return attribute(Case("test", 0, "xnnpack", "passed", trace=trace, source_ops=OPS))


def unions_by_brute_force(tuples):
    unions = []
    for handles in filter(None, map(set, tuples)):
        overlapping = [union for union in unions if union & handles]
        unions = [union for union in unions if not union & handles]
        unions.append(handles.union(*overlapping))
    return {tuple(sorted(union)) for union in unions}


def test_a_late_step_joins_two_groups_that_did_not_overlap():
    groups = merge_handles({0: (9, 1), 1: (4, 7), 2: (5,), 3: (7, 9), 4: ()})
    assert groups == [HandleGroup((5,), (2,)), HandleGroup((1, 4, 7, 9), (0, 1, 3))]


def test_handles_in_the_gaps_of_a_tuple_do_not_overlap_it():
    assert merge_handles({0: (1, 3), 1: (2,)}) == [
        HandleGroup((1, 3), (0,)),
        HandleGroup((2,), (1,)),
    ]


@seeded
@given(handle_tuples, st.randoms(use_true_random=False))
def test_the_order_of_merging_does_not_matter(tuples, random):
    shuffled = [(at, tuple(random.sample(one, len(one)))) for at, one in enumerate(tuples)]
    random.shuffle(shuffled)
    assert merge_handles(dict(shuffled)) == merge_handles(dict(enumerate(tuples)))


@seeded
@given(handle_tuples.flatmap(st.permutations))
def test_any_execution_order_gives_the_unions_and_the_last_step_stands_for_each(tuples):
    found = attributed(*(Step("kernel", at, "op", handles=one) for at, one in enumerate(tuples)))
    standing = [one for one in found if one.handles and one.merged_into is None]
    assert sorted(one.handles for one in standing) == sorted(unions_by_brute_force(tuples))
    for last in standing:
        members = [at for at, one in enumerate(tuples) if set(one) & set(last.handles)]
        assert last.position == members[-1]
        assert [one.position for one in found if one.merged_into == last.position] == members[:-1]


def test_an_event_without_handles_is_not_credited_with_its_partition():
    call, event = attributed(
        Step("delegate", 0, "XnnpackBackend", handles=(1, 2)), Step("event", 0, "Convolution")
    )
    assert (call.scope, call.source_ops) == ("partition", ("aten::conv", "aten::relu"))
    assert (event.scope, event.source_ops, event.merged_into) == ("none", (), None)


def test_a_delegate_call_does_not_chain_the_events_inside_it():
    call, conv, fused, add = attributed(
        Step("delegate", 0, "Backend", handles=(1, 2, 3)),
        Step("event", 0, "conv", handles=(1,)),
        Step("event", 0, "relu", handles=(2, 1)),
        Step("event", 0, "add", handles=(3,)),
    )
    assert (call.handles, call.merged_into) == ((1, 2, 3), None)
    assert (conv.source_ops, conv.merged_into) == (("aten::conv",), 2)
    assert (fused.scope, fused.source_ops) == ("own", ("aten::conv", "aten::relu"))
    assert add.source_ops == ("aten::add.Tensor",)


def test_a_handle_that_names_no_op_is_kept_as_unknown():
    (found,) = attributed(Step("kernel", 0, "op", handles=(99, 1, 1)))
    assert (found.handles, found.source_ops) == ((1, 99), ("aten::conv", None))


def test_a_long_chain_holds_its_union_once():
    steps = 30_000
    found = attributed(*(Step("kernel", at, "op", handles=(at, at + 1)) for at in range(steps)))
    assert len(found[-1].handles) == steps + 1
    assert sum(len(one.handles) for one in found[:-1]) == 2 * (steps - 1)
