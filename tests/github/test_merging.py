"""What lets a PR merge: the commit status, the merge queue, and PRs older than the bot."""

import json

import pytest

from tests.github.driver import ONE_JOB, failing, growing, passing
from tests.github.test_own_jobs import upload_run

WORKFLOW = {".github/workflows/drpte.yml": ""}
CHANGE = {"code.py": "fix"}


def test_the_status_outlives_a_check_that_a_label_strands(hub):
    number = hub.open_pull()
    hub.deliver()
    assert hub.status(number) == "pending"
    hub.finish(number, failing)
    hub.deliver()
    assert hub.status(number) == "failure"
    hub.say(number, "/drpte accept it is meant")
    hub.set_label(number, "module: docs")
    assert not hub.tick().writes
    assert all(check["stranded"] for check in hub.checks.values())
    assert hub.status(number) == "success"


def test_of_two_prs_on_a_commit_one_that_closes_no_longer_counts(hub):
    first = hub.published(failing)
    hub.branches["copy"] = hub.branches["fix"]
    second = hub.published(branch="copy")
    assert hub.status(first) == "failure"
    hub.close(first)
    hub.tick()
    hub.tick()
    assert hub.status(second) == "success"


def through_the_queue(hub, number, cases, **options):
    run = hub.enqueue(number, CHANGE, **options)
    hub.deliver()
    assert hub.status(commit=run["head_sha"]) == "pending"
    plan = hub.measure(run, cases)
    assert plan.subject.merge_base == run["group"]["base_sha"]
    hub.end(run)
    event = hub.outbox[-1]
    hub.deliver()
    assert not hub.publish(*event).writes
    return hub.status(commit=run["head_sha"])


def test_a_merge_group_is_compared_with_what_is_ahead_of_it(hub):
    number = hub.published()
    ahead = hub.enqueue(hub.published(branch="ahead"), {"other.py": ""})
    hub.measure(ahead)
    hub.end(ahead)
    before = hub.text(number)
    assert through_the_queue(hub, number, passing, behind=ahead["head_branch"]) == "success"
    assert hub.replies(number) == []
    assert through_the_queue(hub, number, failing) == "failure"
    [reply] = hub.replies(number)
    assert "merge queue" in reply and "1 New Failure" in reply and "/artifacts/" in reply
    assert (hub.text(number), hub.status(number), hub.labels_of(number)) == (
        before,
        "success",
        set(),
    )


@pytest.mark.parametrize(("growth", "status"), [(5000, "success"), (9000, "failure")])
def test_an_acceptance_holds_in_the_queue_and_covers_no_more(hub, growth, status):
    number = hub.published(growing(5000))
    hub.say(number, "/drpte accept it is meant")
    assert through_the_queue(hub, number, growing(growth)) == status


def test_a_skipped_pr_passes_the_queue_unmeasured(hub):
    number = hub.open_pull()
    hub.set_label(number, "drpte: skip")
    run = hub.enqueue(number, CHANGE)
    assert not hub.measure(run).jobs
    hub.end(run)
    hub.deliver()
    assert hub.status(commit=run["head_sha"]) == "success"


def test_a_merge_group_with_no_result_fails(hub):
    run = hub.enqueue(hub.published(), CHANGE)
    hub.end(run, "failure")
    hub.deliver()
    assert hub.status(commit=run["head_sha"]) == "failure"


def test_a_pr_that_left_the_queue_is_not_told_how_its_group_ended(hub):
    run = hub.enqueue(number := hub.published(), CHANGE)
    hub.deliver()
    hub.measure(run, failing)
    del hub.branches[run["head_branch"]]
    hub.end(run)
    assert not hub.deliver().writes
    assert hub.replies(number) == []


@pytest.mark.parametrize("is_queued_again", [False, True])
def test_the_run_of_a_group_that_is_gone_is_cancelled(hub, is_queued_again):
    old = hub.enqueue(number := hub.published(), CHANGE)
    hub.deliver()
    assert old["status"] != "completed"
    del hub.branches[old["head_branch"]]
    new = hub.enqueue(number, {"code.py": "again"}) if is_queued_again else hub.pull_event(number)
    hub.deliver()
    assert (old["conclusion"], new["conclusion"]) == ("cancelled", None)
    hub.tick()
    assert (hub.replies(number), hub.status(commit=old["head_sha"])) == ([], "pending")


def test_a_repositorys_own_jobs_in_the_queue(hub):
    hub.workflows = ["xnnpack.yml"]
    hub.configure(f"[github]\nworkflows = {json.dumps(hub.workflows)}")
    upload_run(hub, hub.push_event("xnnpack.yml"), passing, "xnnpack")
    ahead = hub.enqueue(hub.open_pull("first"), {"other.py": ""}, "xnnpack.yml")
    run = hub.enqueue(hub.open_pull(), CHANGE, "xnnpack.yml", behind=ahead["head_branch"])
    for each in (ahead, run):
        upload_run(hub, each, passing, "xnnpack")
    hub.deliver()
    assert [hub.status(commit=each["head_sha"]) for each in (ahead, run)] == ["success"] * 2


def test_prs_that_were_open_at_install_time_are_told_what_to_do(hub):
    hub.commit("release", {"version": "1"})
    dormant = hub.open_pull("dormant", runs=False)
    hub.wait(60 * 86400)
    number = hub.open_pull(runs=False)
    elsewhere = hub.open_pull("backport", base="release", runs=False)
    hub.wait(3 * 86400)
    hub.commit("main", WORKFLOW)
    hub.push_event()
    hub.deliver()
    assert "Not Started" in hub.heading(number)
    assert "close and reopen" in hub.text(number)
    assert [hub.status(each) for each in (number, dormant, elsewhere)] == ["pending", None, None]
    assert "reopen" in hub.statuses[0]["description"]
    assert len(hub.comments) == 1
    hub.comment(dormant, "Why can this not merge?", "author")
    hub.tick()
    assert "Not Started" in hub.heading(dormant)

    hub.set_label(number, "drpte: rerun")
    hub.finish(number)
    hub.deliver()
    assert hub.status(number) == "success"


def test_a_new_pr_whose_run_is_a_moment_late_is_not_told_to_reopen(hub):
    hub.commit("main", WORKFLOW)
    hub.tick()
    number = hub.open_pull(runs=False)
    hub.publish()
    assert not hub.comments
    hub.tick()
    assert "Not Started" in hub.heading(number)


def test_old_prs_do_not_hold_up_a_new_one(hub):
    for index in range(5):
        hub.open_pull(f"old-{index}", runs=False)
    hub.wait(3 * 86400)
    hub.commit("main", WORKFLOW)
    number = hub.open_pull()
    hub.remaining = 200
    hub.reset = hub.now.replace(year=2031)
    hub.deliver()
    assert [each for each in hub.pulls if hub.status(each)] == [number]
    hub.remaining = 1000
    hub.tick()
    assert len(hub.comments) == 5 and all(map(hub.status, hub.pulls))


def test_a_fork_is_told_of_the_secrets_that_it_lacked(hub):
    hub.configure(ONE_JOB + 'secrets = ["HF_TOKEN"]')
    fork, own = hub.published(failing), hub.published(failing, branch="own", fork=False)
    assert "`HF_TOKEN`" in hub.text(fork)
    assert "HF_TOKEN" not in hub.text(own) + hub.text(hub.published(branch="clean"))
