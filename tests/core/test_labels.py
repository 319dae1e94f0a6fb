import pytest

from bot.backends import pip_flows
from bot.core.errors import InputError
from bot.core.patterns import path_matches
from bot.core.settings import FlowSettings
from bot.diff.choice import split
from bot.github.jobs.matrix import plan_groups
from bot.github.labels import STATUS_LABELS, select
from bot.github.settings import FileSettings, GitHubSettings


def test_all_flows_covers_those_that_the_settings_name():
    settings = FileSettings(flow={"qnn": FlowSettings(runner="phone")})
    assert set(select(settings, {"drpte: all-flows"}).flows) == {*pip_flows(), "qnn"}


def test_other_labels_select_nothing():
    labels = {*STATUS_LABELS, "drpte: rerun", "drpte: skip", "drpte: $(x)", "vulkan"}
    assert select(FileSettings(), labels) == FileSettings().selection()


@pytest.mark.parametrize("pattern", ["npu/ops", "npu/ops/", "npu/ops/**"])
def test_a_folder_however_it_is_written(pattern):
    settings = FileSettings(paths={pattern: ("vulkan",)})
    [rule] = settings.path_rules()
    assert path_matches("npu/ops/a/b.py", rule) and not path_matches("npu/ops_old/b.py", rule)


def test_an_untimed_selection_shards_by_its_size_within_the_matrix_limit():
    def shards(settings):
        groups = plan_groups(split(settings.selection(), settings, settings.flows), settings, {})
        return [group.shards.count for group in groups]

    assert shards(FileSettings()) == [1]
    assert shards(FileSettings(flows=pip_flows())) == [10, 5, 2]
    assert shards(FileSettings(flows=pip_flows(), keyword="test_add")) == [1, 1, 1]
    github = GitHubSettings(shard_minutes=0.01, max_shards=256)
    with pytest.raises(InputError, match="max_shards"):
        shards(FileSettings(flows=("a", "b"), flow={"a": FlowSettings(runner="x")}, github=github))


def test_a_teams_flow_keeps_its_spelling():
    settings = FileSettings(flow={"My-NPU": FlowSettings(define="npu:FLOW")})
    assert select(settings, {"drpte: my-npu"}).flows == ("My-NPU", "xnnpack")
