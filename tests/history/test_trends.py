"""Sums over time, in which a missing result is never good news."""

import tempfile
from pathlib import Path

from bot.core.binary import Binary
from bot.core.run import Flow, Gap
from bot.core.settings import Thresholds
from bot.history.badge import GREEN, render_badge
from bot.history.overview import Overview
from tests.builders import bare, case, failed, run, undelegated
from tests.history.records import recorded, snapshot

LOST = (Gap("lost_shard", "Shard 2 gave no result."),)
MISSING = {"xnnpack": Flow(state="missing", error="ImportError")}


def overview(folder, runs):
    return Overview(recorded(folder, runs), "here", "", Thresholds())


def text(shown):
    return "\n".join(sentence for sentence, _ in shown.sentences())


def test_cases_that_come_go_or_fail_make_no_step_in_size(tmp_path):
    a, b = case("test_a", size=1000), case("test_b", size=5000)
    runs = [[a, b], [a], [a, case("test_c", size=700)], [failed("test_a", pte=None), b]]
    size = overview(tmp_path, runs).trends["*"]["size"]
    assert (size.points, size.steps, size.cases) == ([(0, 6000)], [], 2)


def test_a_failure_is_not_fixed_by_having_no_result(tmp_path):
    a, b = failed("test_a"), case("test_b")
    shown = overview(tmp_path, [[a, b], run(b, gaps=LOST), run(flows=MISSING), [a, b], [b]])
    assert shown.trends["*"]["failing"].points == [(0, 1), (4, 0)]
    assert "no result on 2 commits" in text(shown)


def test_a_step_is_put_on_one_commit_only_if_its_parent_has_a_figure(tmp_path):
    sizes = [1000, 9000, "lost", 9500, None, None, 9700]
    runs = [
        size and (run(flows=MISSING) if size == "lost" else [case(size=size)]) for size in sizes
    ]
    shown = overview(tmp_path, runs)
    steps = shown.trends["xnnpack"]["size"].steps
    assert [(step.change, step.commits) for step in steps] == [(8000, 1), (500, 2), (200, 3)]
    assert "+200 B at one of the 3 commits up to" in text(shown)


def test_a_gain_does_not_hide_a_loss(tmp_path):
    runs = [[case("a", size=a), case("b", size=b)] for a, b in ((1000, 9000), (9000, 1000))]
    [step] = overview(tmp_path, runs).trends["*"]["size"].steps
    assert (step.change, step.moved, step.cases) == (0, 16_000, 2)


def test_flows_and_binaries_have_sums_of_their_own(tmp_path):
    runs = [
        run(case(), make(flow="vulkan"), binaries={"app": Binary(size, "", {})})
        for make, size in ((case, 100), (undelegated, 300))
    ]
    trends = overview(tmp_path, runs).trends
    assert {flow: each["delegated"].points for flow, each in trends.items()} == {
        "*": [(0, 2), (1, 1)],
        "vulkan": [(0, 1), (1, 0)],
        "xnnpack": [(0, 1)],
    }
    assert trends["*"]["binary_size"].points == [(0, 100), (1, 300)]
    assert trends["*"]["size"].points == [(0, 4096)]


def test_creep_is_growth_in_steps_that_nobody_was_told_of(tmp_path):
    runs = [
        [
            case("crept", size=3000 + 400 * n),
            case("jumped", size=3000 + 2000 * (n > 1)),
            case("remodelled", size=3000 + 400 * n, fingerprint=str(n > 1)),
        ]
        for n in range(4)
    ]
    [crept] = overview(tmp_path, runs).crept
    assert ("crept" in crept.case, crept.before, crept.after, crept.steps) == (True, 3000, 4200, 3)


def badge(folder, *runs):
    timeline = recorded(Path(tempfile.mkdtemp(dir=folder)), runs)
    return render_badge(timeline, is_behind=bool(timeline.unrecorded))


def test_the_badge_says_no_failures_only_of_a_whole_run(tmp_path):
    assert "no failures · 50% delegated" in badge(tmp_path, [case(), undelegated("b")])
    assert "1 failing" in badge(tmp_path, [case(), failed("b")])
    for troubled in (run(case(), gaps=LOST), run(flows=MISSING), run()):
        assert ">incomplete<" in badge(tmp_path, troubled)


def test_the_badge_does_not_take_a_skip_for_a_pass(tmp_path):
    skipped = bare("test_b", outcome="skipped", stage="export")
    assert "1 skipped" in badge(tmp_path, [case(), skipped])
    assert ">incomplete<" in badge(tmp_path, [skipped, bare(outcome="disabled")])


def test_the_badge_is_green_only_of_the_tip_and_with_no_new_skip(tmp_path):
    old, new = (bare(name, outcome="skipped", stage="export") for name in ("test_old", "test_b"))
    sound = [case(), case("test_b"), old]
    lines = [sound, sound], [sound, None], [sound, [case(), new, old]]
    badges = [badge(tmp_path, *runs) for runs in lines]
    assert [GREEN in each for each in badges] == [True, False, False]


def shipped(name, size):
    return case(test=name, flow="export", size=size)


def test_a_renamed_file_keeps_its_past_even_if_the_name_comes_back(tmp_path):
    names = [("model.pte", 1000), ("model_v2.pte", 9000), ("model.pte", 9500)]
    shown = overview(tmp_path, [[shipped(*each)] for each in names])
    assert shown.trends["*"]["size"].points == [(0, 1000), (1, 9000), (2, 9500)]
    assert shown.as_data()["turnover"] == []


def test_a_renamed_test_keeps_its_past(tmp_path):
    runs = [[make(name, fingerprint="same")] for make, name in ((case, "a"), (undelegated, "b"))]
    assert overview(tmp_path, runs).trends["*"]["delegated"].points == [(0, 1), (1, 0)]


def test_cases_that_come_and_go_are_listed_with_their_sizes(tmp_path):
    runs = [[shipped("vision.pte", 700)], run(flows=MISSING), [shipped("llama.pte", 900)]]
    shown = overview(tmp_path, runs)
    assert [each.change for each in shown.as_data()["turnover"]] == [900, -700]
    assert "`llama.pte` came" in text(shown)


def test_a_later_step_erases_creep_only_if_it_takes_it_back(tmp_path):
    sizes = [(3000, 3000), (3600, 3600), (4200, 4200), (9000, 3000)]
    runs = [[case("kept", size=a), case("undone", size=b)] for a, b in sizes]
    [crept] = overview(tmp_path, runs).crept
    assert ("kept" in crept.case, crept.before, crept.after) == (True, 3000, 4200)


def test_an_application_has_none_of_the_wheels_binaries():
    binaries = {"app": Binary(100, "", {}), "executorch/_C.so": Binary(100, "", {}, in_wheel=True)}
    readings = snapshot(0, binaries=binaries).readings
    assert [name for _, name in readings] == ["app#0"]
