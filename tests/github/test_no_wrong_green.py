"""The status is green only if all that it lets merge has passed."""

import pytest

from bot.core.errors import InputError
from bot.github.settings import salvaged_settings
from tests.github.driver import ONE_JOB, SETTINGS, failing, passing
from tests.github.standin.routes import Status

BROKEN = {SETTINGS: ONE_JOB + "silent_when_clen = true\n"}


def line_up(hub, count):
    runs = []
    for number in [hub.published(branch=f"branch-{index}") for index in range(count)]:
        behind = runs[-1]["head_branch"] if runs else "main"
        runs.append(hub.enqueue(number, {f"{number}.py": ""}, behind=behind))
    return runs


def conclude(hub, run, head=passing, base=passing):
    hub.measure(run, head, base)
    hub.end(run)
    hub.deliver()


def states(hub, runs):
    return [hub.status(commit=run["head_sha"]) for run in runs]


@pytest.mark.parametrize(("first", "state"), [(passing, "success"), (failing, "failure")])
def test_a_merge_group_waits_for_the_entries_that_it_holds(hub, first, state):
    runs = line_up(hub, 3)
    hub.set_label(3, "drpte: skip")
    conclude(hub, runs[2])
    conclude(hub, runs[1], first, first)
    assert states(hub, runs) == ["pending"] * 3
    conclude(hub, runs[0], first)
    assert states(hub, runs) == [state] * 3
    assert hub.replies(2) == []
    assert not hub.tick().writes


def test_a_merge_group_follows_a_rerun_of_the_entry_ahead(hub):
    runs = line_up(hub, 2)
    conclude(hub, runs[1])
    for cases, state in ((failing, "failure"), (passing, "success"), (failing, "failure")):
        conclude(hub, runs[0], cases)
        assert states(hub, runs) == [state] * 2
        hub.rerun(runs[0], "maintainer")


def test_a_failure_that_was_merged_holds_up_nothing(hub):
    runs = line_up(hub, 2)
    conclude(hub, runs[0], failing)
    hub.branches["main"] = runs[0]["head_sha"]
    conclude(hub, runs[1], failing, failing)
    assert states(hub, runs) == ["failure", "success"]


def refusing(hub, path, status, message="Refused"):
    def before(request):
        if request.verb != "GET" and path in request.path:
            raise Status(status, message)

    hub.before = before


@pytest.mark.parametrize("status", [422, 502])
@pytest.mark.parametrize("path", ["/labels", "/check-runs", "/comments", "/statuses"])
def test_one_failed_write_stops_no_other(hub, path, status):
    def written():
        return {
            "/labels": hub.labels_of(number) == {"drpte: new-failures"},
            "/check-runs": hub.check(number) == "failure",
            "/comments": "1 New Failure" in hub.heading(number),
            "/statuses": hub.status(number) == "failure",
        }

    number = hub.published()
    hub.rerun(hub.latest_run(number), "maintainer")
    hub.finish(number, failing)
    refusing(hub, path, status)
    with pytest.raises(InputError, match="Publishing failed"):
        hub.deliver()
    assert [name for name, is_done in written().items() if not is_done] == [path]
    hub.before = lambda request: None
    hub.tick()
    assert all(written().values())


@pytest.mark.parametrize("results", [(passing, failing), (failing, passing)])
@pytest.mark.parametrize("way_out", ["accept", "close"])
def test_two_prs_on_a_commit_get_the_worse_status(hub, results, way_out):
    hub.commit("release", {"version": "1"})
    first = hub.published(results[0], fork=False)
    hub.finish(hub.open_pull(base="release", fork=False), results[1])
    hub.deliver()
    bad = 1 + results.index(failing)
    hub.say(3 - bad, "/drpte help")
    assert hub.status(first) == "failure"
    assert hub.statuses[-1]["description"].startswith(f"#{bad} ")
    if way_out == "accept":
        hub.say(bad, "/drpte accept it is meant")
    else:
        hub.close(bad)
        hub.tick()
    assert hub.status(first) == "success"


def test_a_pr_that_breaks_the_settings_fails_and_so_does_its_merge_group(hub):
    number = hub.published(files=BROKEN)
    assert "Breaks the Settings" in hub.heading(number) and "silent_when_clen" in hub.text(number)
    run = hub.enqueue(number, BROKEN)
    conclude(hub, run)
    assert (hub.status(number), *states(hub, [run])) == ("failure", "failure")


def test_broken_settings_are_told_and_skip_lets_their_cure_merge(hub):
    other = hub.published(branch="other")
    hub.commit("main", BROKEN)
    cure = hub.open_pull(files={SETTINGS: ONE_JOB})
    hub.end(hub.latest_run(cure), "failure")
    hub.say(other, "/drpte help")
    assert [hub.status(cure), hub.status(other)] == ["failure"] * 2
    assert "silent_when_clen" in hub.text(cure) and "adds `drpte: skip`" in hub.text(cure)
    hub.set_label(cure, "drpte: skip")
    run = hub.enqueue(cure, {SETTINGS: ONE_JOB})
    hub.end(run, "failure")
    hub.deliver()
    assert (hub.status(cure), *states(hub, [run])) == ("success", "success")
    hub.configure(ONE_JOB)
    hub.tick()
    assert hub.status(other) == "success"


@pytest.mark.parametrize("fault", [b"max_shards = 0", b"flows = [", b"\xff"])
def test_broken_settings_still_tell_who_the_bot_is(fault):
    assert salvaged_settings(b'[github]\nlogin = "app[bot]"\n' + fault).github.login == "app[bot]"


def test_a_failure_in_the_queue_alone_names_ways_out_that_work(hub):
    hub.configure(ONE_JOB + 'secrets = ["HF_TOKEN"]')
    [run] = line_up(hub, 1)
    conclude(hub, run, failing)
    hub.say(1, "/drpte accept it is meant")
    reply, refusal = hub.replies(1)
    assert "push this to a branch of this repository" in reply
    assert "`drpte: skip`" in reply and "`drpte: skip`" in refusal
    hub.set_label(1, "drpte: skip")
    again = hub.enqueue(1, {"1.py": ""})
    conclude(hub, again)
    assert states(hub, [again]) == ["success"]


def test_a_dead_job_in_the_queue_is_told_to_queue_again(hub):
    [run] = line_up(hub, 1)
    hub.end(run, "failure")
    hub.deliver()
    [reply] = hub.replies(1)
    assert "merge queue again" in reply and "rerun" not in reply and "ebase" not in reply


def test_a_rerun_that_the_token_may_not_start_fails_the_job_and_heals(hub, capsys):
    number = hub.published()
    refusing(hub, "/rerun", 403, "Resource not accessible by integration")
    with pytest.raises(InputError, match="Publishing failed"):
        hub.say(number, "/drpte rerun")
    assert "`actions: write`" in hub.text(number) and "`actions: write`" in capsys.readouterr().out
    assert hub.status(number) == "failure"
    hub.before = lambda request: None
    hub.tick()
    assert (hub.latest_run(number)["run_attempt"], hub.status(number)) == (2, "pending")


@pytest.mark.parametrize("author", ["author", "dependabot[bot]"])
def test_a_failure_in_the_queue_is_told_to_a_branch_of_a_repository_with_secrets(hub, author):
    hub.configure(ONE_JOB + 'secrets = ["HF_TOKEN"]')
    number = hub.published(fork=False)
    hub.pulls[number]["user"]["login"] = author
    conclude(hub, run := hub.enqueue(number, {"1.py": ""}), failing)
    assert states(hub, [run]) == ["failure"]
    assert ("--app dependabot" in hub.replies(number)[0]) == (author != "author")
