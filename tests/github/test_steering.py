"""Labels and paths that choose what is measured, and results that are out of date."""

import pytest
from msgspec.structs import replace

from bot.formats.run_file import decode_run, encode_run
from bot.report.escaping import prose
from tests.github.driver import ONE_JOB, failing

QUANTIZED = "xnnpack_static_int8_per_channel"


def test_the_rerun_label_measures_afresh_and_comes_off_with_the_result(hub):
    number = hub.published(failing)
    for _ in range(2):
        hub.set_label(number, "drpte: rerun")
        assert not any("rerun" in request.path for request in hub.deliver().writes)
        assert "drpte: rerun" in hub.labels_of(number)
        assert hub.finish(number).subject.fresh
        hub.deliver()
        assert hub.labels_of(number) == set()


def test_labels_widen_the_run_and_stay_in_force(hub):
    number = hub.published()
    hub.set_label(number, f"drpte: {QUANTIZED}")
    hub.set_label(number, "drpte: models")
    hub.push(number)
    selection = hub.finish(number).subject.selection
    assert selection.flows == ("xnnpack", QUANTIZED)
    assert selection.suites == ("composites", "models", "operators")
    hub.deliver()
    assert QUANTIZED in hub.text(number)
    assert hub.labels_of(number) == {f"drpte: {QUANTIZED}", "drpte: models"}
    assert hub.check(number) == "success"


@pytest.mark.parametrize("others", [0, 3000])
def test_a_path_rule_holds_however_many_files_change(hub, others):
    hub.configure('[paths]\n"gpu/" = ["my_gpu"]\n' + ONE_JOB)
    files = {f"a/{index}": "" for index in range(others)} | {"gpu/op.py": ""}
    run = hub.latest_run(hub.open_pull(files=files))
    flows = set(hub.plan(run)[1].subject.selection.flows)
    assert flows == {"my_gpu", "xnnpack"}


def test_an_edit_to_a_docstring_adds_no_flow(hub):
    path = "backends/arm/_passes/fuse.py"
    hub.commit("main", {path: 'def fuse():\n    "Fuse."\n    return 1\n'})
    number = hub.open_pull(files={path: 'def fuse():\n    "Fuses."\n    return 1\n'})
    assert hub.finish(number).subject.selection.flows == ("xnnpack",)
    hub.deliver()
    assert hub.status(number) == "success"
    hub.push(number, {path: "def fuse():\n    return 2\n"})
    assert "arm_tosa_fp" in hub.finish(number, lose=[0]).subject.selection.flows
    hub.deliver()
    assert "No job reported" in hub.text(number) and hub.status(number) == "failure"


def test_a_new_path_rule_makes_a_result_out_of_date(hub):
    number = hub.published()
    hub.configure('[paths]\n"code.py" = ["vulkan"]\n' + ONE_JOB)
    hub.say(number, "/drpte help")
    assert (hub.latest_run(number)["run_attempt"], hub.status(number)) == (2, "pending")
    assert "vulkan" in hub.finish(number).subject.selection.flows


def test_an_unrelated_label_changes_nothing(hub):
    number = hub.open_pull()
    hub.deliver()
    hub.set_label(number, "module: docs")
    assert not hub.deliver().writes
    hub.finish(number)
    hub.deliver()
    hub.set_label(number, "good first issue")
    assert not hub.deliver().writes


def test_skip_needs_write_access(hub):
    number = hub.published(failing)
    hub.set_label(number, "drpte: skip", "triager")
    assert hub.finish(number, failing).jobs
    hub.deliver()
    assert "has no effect" in hub.text(number)
    assert hub.check(number) == "failure"

    hub.set_label(number, "drpte: skip", on=False)
    hub.set_label(number, "drpte: skip", "maintainer")
    assert not hub.finish(number).jobs
    hub.deliver()
    assert "Skipped" in hub.heading(number)
    assert (hub.labels_of(number), hub.check(number)) == ({"drpte: skip"}, "skipped")

    hub.set_label(number, "drpte: skip", "github-actions[bot]", on=False)  # starts no run
    hub.tick()
    assert (hub.latest_run(number)["run_attempt"], hub.check(number)) == (2, "in_progress")


def test_a_new_merge_base_reruns(hub):
    hub.commit("lower", {"a": "1"})
    first = hub.commit("upper", {"b": "1"}, hub.branches["lower"])
    hub.commit("upper", {"c": "1"})
    number = hub.open_pull("upper", base="lower")
    hub.finish(number, failing)
    hub.commit("lower", {"d": "1"}, first)
    hub.deliver()
    assert (hub.latest_run(number)["run_attempt"], hub.check(number)) == (2, "in_progress")
    assert hub.finish(number).subject.merge_base == first
    hub.tick()
    assert hub.check(number) == "success"


def test_a_run_that_keeps_narrowing_itself_is_not_rerun_for_ever(hub):
    number = hub.open_pull()
    run = hub.latest_run(number)
    while run["status"] != "completed":
        plan = hub.plan(run)[1]
        narrow = replace(plan.subject.selection, keyword="test_abs")
        hub.finish(number, planned=replace(plan, subject=replace(plan.subject, selection=narrow)))
        hub.tick()
        assert run["run_attempt"] <= 3
    assert "Out of Date" in hub.heading(number)
    assert hub.check(number) == "failure"


def test_runs_that_cover_less_than_their_manifest_says_are_inconclusive(hub):
    number = hub.open_pull()
    plan = hub.plan(hub.latest_run(number))[1]
    [group] = plan.groups
    narrow = replace(group, selection=replace(group.selection, keyword="test_abs"))
    hub.finish(number, planned=replace(plan, groups=(narrow,)))
    hub.deliver()
    assert hub.labels_of(number) == {"drpte: inconclusive"}


def test_a_run_too_old_to_repeat_says_so(hub):
    number = hub.published()
    hub.wait(31 * 86400)
    hub.configure('flows = ["vulkan"]\n' + ONE_JOB)
    hub.say(number, "/drpte rerun")
    assert "over 30 days old" in hub.replies(number)[0]
    assert "over 30 days old" in hub.text(number)
    assert hub.check(number) == "failure"


def test_expired_artifacts_rerun(hub):
    number = hub.open_pull()
    hub.finish(number)
    for artifact in hub.artifacts.values():
        artifact["expired"] = True
    hub.deliver()
    assert hub.latest_run(number)["run_attempt"] == 2


@pytest.mark.parametrize("by_command", [True, False])
def test_a_rerun_that_uploads_nothing_does_not_pass_off_the_old_result(hub, by_command):
    hub.reruns_keep_artifacts = True
    number = hub.published()
    run = hub.latest_run(number)
    if by_command:
        hub.say(number, "/drpte rerun")
    else:
        hub.rerun(run, "maintainer")
    hub.end(run, "failure")
    hub.tick()
    assert "Not Measured" in hub.heading(number)
    assert hub.check(number) == "failure"

    hub.say(number, "/drpte rerun")
    assert "Pending" in hub.heading(number)
    hub.finish(number, failing)
    hub.tick()
    assert hub.labels_of(number) == {"drpte: new-failures"}


def test_the_diff_chooses_flows_and_the_comment_says_why(hub):
    number = hub.published(files={"backends/cortex_m/passes/fuse.py": ""})
    assert "Also selected `cortex_m`, since the PR changes `backends/cortex_m`." in hub.text(number)
    assert hub.check(number) == "success"


def test_a_change_that_no_case_ran_has_a_neutral_check(hub):
    def with_changes(files):
        head = replace(decode_run(files["head-0.json"], "head"), changes={"tools/a.py": ("main",)})
        return files | {"head-0.json": encode_run(head)}

    number = hub.open_pull()
    hub.finish(number, tamper=with_changes)
    hub.deliver()
    assert (hub.check(number), hub.labels_of(number)) == ("neutral", set())
    assert "Not Covered" in hub.summary() and "✅" not in hub.summary()


def test_the_plans_reason_is_shown_as_text(hub):
    number = hub.open_pull()
    plan = hub.plan(hub.latest_run(number))[1]
    why = "Because @team said <b>so</b> at [this place](https://example.invalid)."
    hub.finish(number, planned=replace(plan, subject=replace(plan.subject, why=why)))
    hub.deliver()
    assert "Because" in hub.text(number) and prose(why) in hub.text(number)
    assert why not in hub.text(number)
