"""Splits tests over shards, so that every test falls in exactly one."""

import heapq
import zlib
from collections import defaultdict
from collections.abc import Mapping

import msgspec

from bot.core.digests import digest
from bot.core.record import Record
from bot.core.run import Run, Shard


class ShardPlan(Record, frozen=True):
    count: int
    assigned: dict[str, int] = msgspec.field(default_factory=dict)

    def shard_of(self, test: str) -> int:
        """A test that the plan does not know, such as one that the PR adds, goes by its name."""
        return self.assigned.get(test) or zlib.crc32(test.encode()) % self.count + 1

    def shard(self, index: int) -> Shard:
        plan = msgspec.json.encode(self, order="sorted").decode()
        return Shard(index, self.count, digest([plan]))


def durations(run: Run) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for case in run.cases:
        seconds[case.test] += case.seconds
    return dict(seconds)


def plan_shards(count: int, seconds: Mapping[str, float]) -> ShardPlan:
    """Gives the longest remaining test to the least loaded shard."""
    loads = [(0.0, index) for index in range(1, count + 1)]
    assigned = {}
    for test in sorted(seconds, key=lambda test: (-seconds[test], test)):
        load, assigned[test] = loads[0]
        heapq.heapreplace(loads, (load + seconds[test], assigned[test]))
    return ShardPlan(count, assigned)
