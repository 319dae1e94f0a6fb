"""The comment, labels and check through a PR's life."""

import pytest

from tests import builders
from tests.github.driver import ONE_JOB, SETTINGS, failing, growing, passing
from tests.github.standin.world import BOT


def test_pending_then_the_result_then_a_fix(hub):
    number = hub.open_pull()
    hub.set_label(number, "module: xnnpack")
    hub.deliver()
    assert (hub.comments, hub.check(number)) == ({}, "in_progress")

    hub.finish(number, failing)
    step = hub.deliver()
    assert "1 New Failure" in hub.heading(number)
    assert hub.labels_of(number) == {"drpte: new-failures", "module: xnnpack"}
    assert hub.labels["drpte: new-failures"]["color"] == "d73a4a"
    assert hub.check(number) == "failure"
    assert step.outputs["verdict"] == "regressed"
    assert step.outputs["labels"] == '["drpte: new-failures"]'
    assert "1 New Failure" in step.summary
    assert f"({step.job.url}/artifacts/" in hub.text(number)
    assert "test_add" in (step.job.folder / "report/pr-1/report.html").read_text()

    old = hub.pulls[number]["head"]["sha"][:7]
    hub.push(number)
    hub.deliver()
    assert "Pending" in hub.heading(number)
    assert f"Old result, for commit <code>{old}" in hub.text(number)

    hub.finish(number)
    hub.deliver()
    assert "No Failures" in hub.heading(number)
    assert "Old result" not in hub.text(number)
    assert hub.labels_of(number) == {"module: xnnpack"}
    assert hub.check(number) == "success"


@pytest.mark.parametrize(
    ("first_case", "labels", "conclusion"),
    [
        (builders.undelegated(), {"drpte: delegation-lost"}, "failure"),
        (builders.case(size=9000), {"drpte: size-regression"}, "failure"),
        (builders.case(size=2049), set(), "success"),
        (builders.case(size=1024), {"drpte: improved"}, "success"),
        (builders.bare(outcome="unmeasured"), {"drpte: inconclusive"}, "failure"),
    ],
)
def test_each_result_has_its_label(hub, first_case, labels, conclusion):
    number = hub.published(lambda flow: [first_case, *passing(flow)[1:]])
    assert (hub.labels_of(number), hub.check(number)) == (labels, conclusion)


@pytest.mark.parametrize(
    ("conclusion", "heading", "check"),
    [
        ("cancelled", "Cancelled", "cancelled"),
        ("timed_out", "Timed Out", "timed_out"),
        ("action_required", "Awaiting Approval", "in_progress"),
        ("failure", "Not Measured", "failure"),
        ("startup_failure", "Not Measured", "failure"),
    ],
)
def test_a_run_with_no_result_is_a_named_state(hub, conclusion, heading, check):
    number = hub.published()
    hub.end(hub.push(number), conclusion)
    hub.deliver()
    assert heading in hub.heading(number)
    assert hub.check(number) == check


def test_a_conflict_is_named_once_github_has_found_it(hub):
    number = hub.open_pull(conflict=True)
    hub.pulls[number]["mergeable"] = None
    hub.tick()
    assert not hub.comments
    hub.pulls[number]["mergeable"] = False
    hub.tick()
    assert "Merge Conflict" in hub.heading(number)


def test_each_layer_of_a_stack_is_compared_with_its_own_base(hub):
    hub.configure('[paths]\n"backends/vulkan/" = ["vulkan"]\n' + ONE_JOB)
    lower = hub.commit("gh/author/2/base", {"backends/vulkan/ops.py": "lower layer"})
    number = hub.open_pull("gh/author/2/head", base="gh/author/2/base", fork=False)
    subject = hub.finish(number).subject
    assert (subject.merge_base, subject.selection.flows) == (lower, ("xnnpack",))
    hub.deliver()
    assert lower[:7] in hub.text(number)
    assert hub.check(number) == "success"


def test_a_run_under_way_at_closing_is_published_and_then_the_pr_is_left_alone(hub):
    number = hub.open_pull()
    hub.deliver()
    run = hub.latest_run(number)
    hub.measure(run, failing)
    hub.commit("main", {}, merge=run["head_sha"])
    hub.close(number)
    hub.tick()
    hub.end(run)
    hub.deliver()
    assert "1 New Failure" in hub.heading(number)

    hub.set_label(number, "drpte: new-failures", on=False)
    hub.set_label(number, "drpte: rerun")
    hub.comment(number, "/drpte help")
    assert not hub.deliver().writes
    assert not hub.tick().writes


def test_the_silent_setting_comments_only_on_a_change(hub):
    hub.configure(ONE_JOB + "silent_when_clean = true")
    number = hub.open_pull()
    hub.deliver()
    hub.finish(number)
    event = hub.outbox[-1]
    hub.deliver()
    assert (hub.comments, hub.check(number)) == ({}, "success")
    assert not hub.publish(*event).writes

    hub.push(number)
    hub.finish(number, growing(8))
    hub.deliver()
    assert "Dr. PTE" in hub.heading(number)


def test_a_pr_that_edits_the_settings_is_flagged_and_cannot_narrow_its_run(hub):
    loose = 'keyword = "nothing"\n[thresholds]\nsize_bytes = 99999999\n'
    number = hub.open_pull(files={SETTINGS: loose, ".github/workflows/drpte.yml": ""})
    assert hub.finish(number, growing(9000)).subject.selection.keyword == ""
    hub.deliver()
    assert f"edits `{SETTINGS}`" in hub.text(number)
    assert "workflow `drpte.yml`" in hub.text(number)
    assert hub.check(number) == "failure"


def test_settings_that_would_stop_the_bot_are_pointed_out(hub):
    number = hub.published(files={SETTINGS: "flowz = []"})
    assert "flowz" in hub.text(number)


def test_a_deleted_comment_comes_back_and_a_damaged_state_is_rebuilt(hub):
    number = hub.open_pull()
    hub.finish(number, failing)
    event = hub.outbox[-1]
    hub.deliver()
    for body in (None, "<!-- drpte:comment v1 AAAA -->", "<!-- drpte:comment v99 x -->"):
        [comment] = hub.bot_comments(number)
        if body:
            comment["body"] = body
        else:
            del hub.comments[comment["id"]]
        hub.publish(*event)
        assert "1 New Failure" in hub.heading(number)


def test_a_duplicate_from_a_post_that_landed_late_is_removed(hub):
    number = hub.published()
    hub.comment(number, hub.bot_comments(number)[0]["body"], BOT)
    hub.push(number)
    hub.deliver()
    assert len(hub.bot_comments(number)) == 1


@pytest.mark.parametrize(("mode", "labels"), [("suggest", set()), ("apply", {"release notes: x"})])
def test_release_notes_from_paths(hub, mode, labels):
    paths = (
        'release_note_paths = {"backends/x/" = "release notes: x", "docs/*" = "release notes: y"}'
    )
    hub.configure(f'{ONE_JOB}release_notes = "{mode}"\n{paths}')
    hub.labels["release notes: x"] = {"name": "release notes: x"}
    number = hub.published(
        files={"backends/x/a": "", "backends/x/b/c": "", "docs/d": "", "e.py": ""}
    )
    assert hub.labels_of(number) == labels
    assert ('label "release notes: x"' in hub.text(number)) == (mode == "suggest")

    hub.set_label(number, "release notes: x", on=False)
    hub.tick()
    assert not hub.labels_of(number)
    hub.set_label(number, "release notes: none")
    hub.tick()
    assert "release notes: x" not in hub.text(number)


def test_a_cancelled_twin_does_not_hide_the_run_that_went_on(hub):
    number = hub.open_pull()
    run = hub.latest_run(number)
    twin = hub.start("drpte.yml", "pull_request", hub.pulls[number]["head"], "Dr. PTE #1", number)
    twin["run_started_at"] = run["run_started_at"]
    hub.end(twin, "cancelled")
    hub.deliver()
    assert hub.check(number) == "in_progress"
    hub.measure(run)
    hub.end(run)
    hub.deliver()
    assert hub.check(number) == "success"

    hub.end(hub.set_label(number, "drpte: rerun"), "cancelled")
    hub.deliver()
    assert hub.check(number) == "cancelled"


@pytest.mark.parametrize("leave", ["close", "push"])
def test_a_second_pr_on_a_commit_gets_the_check_only_when_the_first_leaves(hub, leave):
    first = hub.published(failing)
    hub.branches["copy"] = hub.branches["fix"]
    second = hub.published(branch="copy")
    assert (hub.check(first), hub.check(second, "Dr. PTE (#2)")) == ("failure", "success")
    hub.tick()
    assert not any("/pulls/" in request.path for request in hub.tick().requests)
    getattr(hub, leave)(first)
    hub.tick()
    assert (hub.check(second), hub.check(second, "Dr. PTE (#2)")) == ("success", "neutral")
