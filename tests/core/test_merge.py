from itertools import permutations

import pytest
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.merge import merge_runs
from bot.core.run import Flow, Selection, Shard
from bot.core.usage import Usage
from tests.builders import ENVIRONMENT, HEAD_COMMIT, bare, case, comparison, failed, kinds, run

UNCOLLECTED = bare(test="operators/test_bad.py", flow="", outcome="failed", stage="collect")
CASES = [case(f"test_{name}", index) for name in "abc" for index in range(2)]
SHARDS = [
    run(UNCOLLECTED, *CASES[2 * at : 2 * at + 2], shard=Shard(at + 1, 3, "plan")) for at in range(3)
]


def test_shards_in_any_order_give_the_run_of_one_machine():
    for shards in permutations([*SHARDS, SHARDS[0]]):
        assert merge_runs(shards) == run(UNCOLLECTED, *CASES)


def test_a_lost_shard_is_a_gap_and_removes_nothing():
    partial = merge_runs([SHARDS[0], SHARDS[2]])
    assert [gap.detail for gap in partial.gaps] == [
        "Shard 2 (out of 3) of `xnnpack` gave no result."
    ]
    assert kinds(comparison(merge_runs(SHARDS), partial)) == ["broken_trunk"]


def test_shards_of_two_plans_do_not_fit():
    stranger = replace(SHARDS[2], shard=Shard(3, 3, "other"))
    assert "different plans" in merge_runs([*SHARDS[:2], stranger]).gaps[0].detail


def test_flows_from_separate_jobs():
    built = replace(ENVIRONMENT, binaries_commit="b" * 40, digest="other")
    vulkan = run(
        case(flow="vulkan"), environment=built, usage=Usage(paths=("b.py",), is_complete=True)
    )
    merged = merge_runs([run(case(), usage=Usage(paths=("a.py",), is_complete=True)), vulkan])
    assert (merged.selection.flows, merged.gaps) == (("vulkan", "xnnpack"), ())
    assert merged.usage == Usage(paths=("a.py", "b.py"), is_complete=True)
    assert set(merged.environment.binaries_commit.split()) == {
        "b" * 40,
        ENVIRONMENT.binaries_commit,
    }
    assert merged.environment.digest not in ("other", ENVIRONMENT.digest)
    assert not merge_runs([run(case()), vulkan]).usage.is_complete


def test_the_merged_selection_claims_nothing_that_no_job_ran():
    models = run(case(flow="vulkan"), selection=Selection(("vulkan",), ("models",)))
    assert [gap.detail for gap in merge_runs([run(case()), models]).gaps] == [
        "No job ran `operators` for `vulkan`.",
        "No job ran `models` for `xnnpack`.",
    ]


def test_the_worst_result_is_kept():
    broken = run(failed(), flows={"xnnpack": Flow("xnnpack", error="smoke")})
    for runs in permutations([run(case(), case(index=1)), broken]):
        assert merge_runs(runs) == broken


@pytest.mark.parametrize("runs", [[], [run(), run(commit=HEAD_COMMIT)], [run(), run(seed=1)]])
def test_unlike_runs_are_refused(runs):
    with pytest.raises(InputError):
        merge_runs(runs)
