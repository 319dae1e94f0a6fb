from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.core.shards import plan_shards


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 8), st.dictionaries(st.text(), st.integers(0, 100), min_size=1), st.text())
def test_shards_differ_by_at_most_one_test(count, seconds, new_test):
    plan = plan_shards(count, seconds)
    loads = Counter(dict.fromkeys(range(1, count + 1), 0))
    for test, duration in seconds.items():
        loads[plan.shard_of(test)] += duration
    assert len(loads) == count
    assert max(loads.values()) - min(loads.values()) <= max(seconds.values())
    assert 1 <= plan.shard_of(new_test) <= count
