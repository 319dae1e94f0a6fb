"""The trunk keeps a baseline for the flows that only some PRs measure."""

import msgspec
import pytest
from msgspec.structs import replace

from bot.core.run import Gap
from bot.formats.run_file import encode_run
from bot.github.jobs.baselines import artifact_of
from bot.github.jobs.plan_files import Manifest
from bot.github.settings import KEEPER
from bot.measure.side.measuring_code import digest_of_measuring
from tests import builders
from tests.github.driver import ONE_JOB, passing
from tests.github.standin.world import FORK, HOME

ARM, VULKAN = ("arm_tosa_fp", "arm_tosa_int"), ("vulkan",)
READS = {"arm_tosa_fp": "arm.py", "arm_tosa_int": "quantizer.py", "vulkan": "vulkan.py"}
DAY = 24 * 3600


@pytest.fixture
def trunk(hub):
    hub.configure(f"search_minutes = 0\n{ONE_JOB}all_flows = {[*ARM, *VULKAN]}")
    assert push(hub, dict.fromkeys(READS.values(), "x = 0")) == ARM + VULKAN
    return hub


def push(hub, files, repo=HOME, **fields):
    """Uploads what the planned jobs would. Returns the flows of each."""
    commit = hub.commit("main", files)
    run = hub.push_event(KEEPER, repo=repo)
    step, plan = hub.plan(run)
    assert "answers" not in step.outputs
    for part in (plan.groups[index].selection for index, _ in plan.jobs):
        [flow] = part.flows
        made = builders.run(
            *passing(flow),
            commit=commit,
            tree=hub.git("rev-parse", f"{commit}^{{tree}}"),
            selection=part,
            seed=plan.settings.seed,
            probe=digest_of_measuring({}, shortcuts=True),
            usage=replace(builders.usage({}), paths=(READS[flow],), is_complete=True, outside={}),
            **fields,
        )
        manifest = msgspec.json.encode(Manifest(plan.subject))
        content = {"manifest.json": manifest, "head-0-1.json": encode_run(made)}
        hub.upload(run, artifact_of(flow, 1), content)
    hub.end(run)
    return tuple(plan.groups[index].selection.flows[0] for index, _ in plan.jobs)


def baselines(hub, number, *flows):
    """The commit of the baseline that each group of the PR gets."""
    for flow in flows:
        hub.set_label(number, f"drpte: {flow}")
    groups = hub.plan(hub.latest_run(number))[1].groups
    return {group.selection.flows: group.earlier for group in groups if group.earlier}


def test_a_push_measures_only_the_flows_whose_code_changed_and_all_once_a_week(trunk):
    assert push(trunk, {"README.md": "Hi", "code.py": "x = 1"}) == ()
    assert push(trunk, {"arm.py": "x = 1"}) == ARM
    trunk.wait(8 * DAY)
    assert push(trunk, {"README.md": "Bye"}) == ARM + VULKAN


def test_a_flow_that_gave_no_baseline_is_tried_once_a_day_and_prs_take_the_last_good_one(trunk):
    good = trunk.branches["main"]
    assert push(trunk, {"arm.py": "x = 1"}, gaps=(Gap("lost_shard", "Lost."),)) == ARM
    assert push(trunk, {"arm.py": "x = 2"}) == ()
    assert baselines(trunk, trunk.open_pull(), *ARM) == {ARM: good}
    trunk.wait(2 * DAY)
    assert push(trunk, {"README.md": "Hi"}) == ARM


def test_a_pr_gets_each_flows_last_baseline_up_to_its_merge_base(trunk):
    first = trunk.branches["main"]
    push(trunk, {"arm.py": "x = 1"})
    second = trunk.branches["main"]
    push(trunk, {"README.md": "Hi"})
    number = trunk.open_pull()
    push(trunk, {"arm.py": "x = 2", "vulkan.py": "x = 2"})
    assert baselines(trunk, number, ARM[1], *VULKAN) == {ARM[1:]: second, VULKAN: first}


def test_a_forks_upload_of_the_same_name_is_no_baseline(trunk):
    good = trunk.branches["main"]
    assert push(trunk, {"vulkan.py": "x = 1"}, repo=FORK) == VULKAN
    assert baselines(trunk, trunk.open_pull(), *VULKAN) == {VULKAN: good}
