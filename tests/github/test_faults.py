"""GitHub failing, jobs being killed, and the request budget."""

import itertools

import pytest

from bot.core.errors import InputError
from bot.github.publish.discovery import MAX_AUDITED
from tests.github.driver import Hub, failing, growing
from tests.github.standin.routes import Status
from tests.github.standin.world import BOT, FORK

NONE = "release notes: none"


def once(status, verb, ending, headers=None, message="Bad Gateway"):
    spent = []

    def fault(request):
        if not spent and request.verb == verb and ending in request.path:
            spent.append(request)
            raise Status(status, message, headers)

    return fault


@pytest.mark.parametrize(
    ("when", "status", "verb", "path"),
    [
        ("after", 502, "POST", "1/comments"),
        ("after", 0, "POST", "1/comments"),
        ("before", 502, "POST", "1/comments"),
        ("after", 502, "POST", "check-runs"),
        ("before", 500, "POST", "1/labels"),
        ("before", 503, "GET", "pulls"),
        ("before", 502, "GET", "/zip"),
    ],
)
def test_a_5xx_or_a_time_out_duplicates_nothing(hub, when, status, verb, path):
    number = hub.open_pull()
    hub.finish(number, failing)
    hub.timeout = 20 if status else 1
    setattr(hub, when, once(status, verb, path))
    hub.deliver()
    assert (len(hub.comments), len(hub.checks)) == (1, 1)
    assert (hub.labels_of(number), hub.check(number)) == ({"drpte: new-failures"}, "failure")


@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [(403, {"Retry-After": 30}, "", 30), (429, {}, "", 60), (403, {}, "secondary rate limit", 60)],
)
def test_a_rate_limit_is_waited_out(hub, status, headers, message, wait):
    number = hub.open_pull()
    hub.finish(number)
    start = hub.now
    hub.before = once(status, "POST", "1/comments", headers, message)
    hub.deliver()
    assert wait <= (hub.now - start).total_seconds() < wait + 10  # on the stand-in's clock
    assert "No Failures" in hub.heading(number)


def test_one_failing_pr_does_not_hold_up_the_others(hub):
    first, second = hub.open_pull("first"), hub.open_pull("second")

    def fault(request):
        if request.path.endswith(f"/pulls/{first}"):
            raise Status(500)

    hub.before = fault
    with pytest.raises(InputError, match="failed on 1 of the PRs"):
        hub.deliver()
    assert (hub.check(first), hub.check(second)) == (None, "in_progress")
    hub.before = lambda request: None
    hub.tick()
    assert hub.check(first) == "in_progress"


@pytest.mark.parametrize("status", [403, 404])
def test_a_check_that_cannot_be_edited_is_replaced(hub, status):
    number = hub.open_pull()
    hub.deliver()
    hub.finish(number, failing)
    event = hub.outbox[-1]
    anothers = f"/check-runs/{min(hub.checks)}"

    def refuse(request):
        if request.path.endswith(anothers):
            raise Status(status, "Invalid app_id")

    hub.before = refuse
    hub.deliver()
    assert hub.check(number) == "failure"
    assert not hub.publish(*event).writes


def refusing_the_comparison(status):
    def fault(request):
        if "/compare/" in request.path:
            raise Status(status)

    return fault


@pytest.mark.parametrize("status", [404, 422])
def test_a_pr_that_github_refused_is_tried_again_on_a_later_tick(hub, status):
    number = hub.open_pull()
    hub.deliver()
    hub.finish(number, failing)
    hub.before = refusing_the_comparison(status)
    with pytest.raises(InputError, match="failed on 1"):
        hub.deliver()
    assert hub.publish().status == 0  # A burst of other events uses up no retry.
    hub.before = lambda request: None
    hub.tick()
    assert hub.check(number) == "failure"
    assert not any("/pulls/" in request.path for request in hub.tick().requests)


def test_a_pr_that_always_fails_is_given_up(hub):
    hub.open_pull()
    hub.before = refusing_the_comparison(404)
    for _ in range(6):
        with pytest.raises(InputError, match="failed on 1"):
            hub.tick()
        hub.wait(12 * 3600)
    assert hub.tick().status == 0


def snapshot(hub, number):
    return {
        "heading": hub.heading(number),
        "accepted": "**Accepted**" in hub.text(number),
        "labels": hub.labels_of(number),
        "check": hub.check(number),
        "replies": len(hub.replies(number)),
        "thumbs": [c["thumbs"] for c in hub.comments_of(number) if c["user"]["login"] != BOT],
    }


def test_a_job_killed_after_any_write_is_repaired_by_the_next(tmp_path):
    def outcome(writes):
        with Hub(tmp_path / str(writes)) as hub:
            hub.labels[NONE] = {"name": NONE}
            number = hub.published(growing(5000))
            for body in ("help", f'label "{NONE}"', "accept fine", "rerun"):
                hub.comment(number, f"/drpte {body}")
            allowed = iter(range(writes))

            def kill(request):
                if request.verb != "GET" and next(allowed, None) is None:
                    hub.before = refuse
                    refuse(request)

            def refuse(request):
                raise Status(401, "The job is gone")

            hub.before = kill
            try:
                hub.publish(killed=True)
            except InputError:
                killed = True
            else:
                killed = False
            hub.before = lambda request: None
            hub.tick()
            hub.finish(number, growing(4000))
            hub.tick()
            return killed, snapshot(hub, number), hub.latest_run(number)["run_attempt"]

    for writes in itertools.count():
        killed, state, attempts = outcome(writes)
        assert state["labels"] == {NONE, "drpte: accepted", "drpte: size-regression"}
        assert (state["check"], state["replies"], attempts) == ("success", 1, 2)
        assert state["thumbs"] == [[], [BOT], [BOT], [BOT]]
        if not killed:
            break
    assert writes >= 8


def test_100_prs_stop_at_the_quota_resume_oldest_first_and_then_idle(hub):
    numbers = []
    for index in range(100):
        numbers.append(hub.open_pull(f"branch-{index}"))
        hub.end(hub.latest_run(numbers[-1]), "cancelled")
    hub.remaining = 500
    assert hub.tick().status == 0
    done = [comment["pull"] for comment in hub.comments.values()]
    assert 0 < len(done) < 100
    assert hub.remaining > 50

    hub.remaining = 0
    assert hub.tick().status == 0
    for _ in range(2):
        hub.wait(3600)
        hub.tick()
    assert [comment["pull"] for comment in hub.comments.values()] == numbers
    for _ in range(2):
        idle = hub.tick()
    assert (len(idle.requests), idle.writes) == (7 + MAX_AUDITED, [])

    hub.push(numbers[-1])  # The first run is now beyond the first page.
    hub.tick()
    hub.runs[min(hub.runs)].update(run_attempt=2, conclusion="timed_out", updated_at=hub.stamp(5))
    hub.tick()
    assert "Timed Out" in hub.heading(numbers[0])


def test_1000_comments_cost_two_requests_a_hundred(hub):
    number = hub.published()
    for _ in range(1000):
        hub.comment(number, "chatter", "visitor")
    assert len(hub.deliver().requests) <= 20
    hub.tick()
    hub.push(number)
    hub.finish(number, failing)
    assert len(hub.deliver().requests) <= 45
    assert "1 New Failure" in hub.heading(number)


def test_a_forks_cursor_is_not_believed(hub):
    number = hub.open_pull()
    future = '{"format": 1, "began": "2999", "since": "2999"}'
    hub.upload(hub.push_event(repo=FORK), "drpte-cursor", {"cursor.json": future})
    hub.tick()
    assert hub.check(number) == "in_progress"
