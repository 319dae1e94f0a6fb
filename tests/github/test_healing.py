"""Whatever is done to the bot's output, or refused to its token, it ends up right."""

import itertools
import random
import string

import pytest
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.run import Fallback
from tests import builders
from tests.github.driver import failing, passing
from tests.github.test_own_jobs import upload_run


def forge(hub, number, keep=lambda body: body, comment=None):
    comment = comment or hub.bot_comments(number)[0]
    forged = comment["body"].replace("❌", "✅").replace("1 New Failure", "No Failures")
    hub.edit_comment(comment, keep(forged))


@pytest.mark.parametrize(
    ("scope", "can_read"),
    [("checks", True), ("checks", False), ("statuses", False), ("pull-requests", True)],
)
def test_a_refused_write_fails_the_job_and_stays_due(hub, scope, can_read, capsys):
    number = hub.published()
    hub.rerun(hub.latest_run(number), "maintainer")
    hub.finish(number, failing)
    hub.denied, hub.unread = {scope}, set() if can_read else {scope}
    for _ in range(8):
        with pytest.raises(InputError, match="failed on 1"):
            hub.tick()
    assert f"`{scope}: write`" in capsys.readouterr().out
    shown = {
        "checks": lambda: hub.check(number) == "failure",
        "statuses": lambda: hub.status(number) == "failure",
        "pull-requests": lambda: "1 New Failure" in hub.heading(number),
    }
    assert [name for name, is_red in shown.items() if not is_red()] == [scope]
    assert not hub.follow_up()
    hub.denied = set()
    hub.tick()
    assert all(is_red() for is_red in shown.values())


def test_a_locked_conversation_is_no_fault(hub):
    number = hub.open_pull()
    hub.pulls[number]["locked"] = True
    hub.finish(number, failing)
    assert (hub.deliver().status, hub.status(number)) == (0, "failure")


@pytest.mark.parametrize("by", ["deliver", "tick"])
@pytest.mark.parametrize(
    "keep",
    [lambda body: body, lambda body: body.partition("\n")[2], lambda body: "✅ No Failures"],
    ids=["the state", "the text", "nothing"],
)
def test_an_edited_comment_is_restored(hub, by, keep):
    number = hub.published(failing)
    forge(hub, number, keep)
    getattr(hub, by)()
    [comment] = hub.bot_comments(number)
    assert "1 New Failure" in comment["body"] and "No Failures" not in comment["body"]


def test_an_edit_reaches_neither_the_check_nor_the_old_result(hub):
    number = hub.published(failing)
    for artifact in hub.artifacts.values():
        artifact["expired"] = artifact["name"] != "drpte-cursor"
    forge(hub, number)
    hub.say(number, "/drpte accept it is meant")
    forge(hub, number)
    hub.push(number)
    hub.deliver()
    assert "1 New Failure" in hub.text(number)
    assert "No Failures" not in repr([hub.checks, hub.text(number)])


@pytest.mark.parametrize("by", ["deliver", "tick"])
def test_a_deleted_comment_is_restored_with_all_else_to_match(hub, by):
    number = hub.published(failing)
    hub.say(number, "/drpte accept it is meant")
    hub.tick()
    hub.delete_comment(hub.bot_comments(number)[0])
    getattr(hub, by)()
    assert "1 New Failure" in hub.heading(number) and "Accepted" not in hub.text(number)
    assert hub.labels_of(number) == {"drpte: new-failures"}
    assert (hub.check(number), hub.status(number)) == ("failure", "failure")


def race(hub, ending="/comments"):
    """Has a second publisher run from start to end just before the next such POST."""

    def interrupt(request):
        if request.verb == "POST" and request.path.endswith(ending):
            hub.before = lambda request: None
            hub.lock.release()
            try:
                hub.publish()
            finally:
                hub.lock.acquire()

    hub.before = interrupt


def test_two_publishers_at_once_leave_one_comment_and_one_reply(hub):
    number = hub.open_pull()
    hub.finish(number, failing)
    race(hub)
    hub.deliver()
    assert len(hub.bot_comments(number)) == 1
    race(hub)
    hub.say(number, "/drpte help")
    assert len(hub.replies(number)) == 1
    assert "1 New Failure" in hub.heading(number)


def test_the_comment_fits_with_990_accepted_and_990_new_regressions(hub):
    chance = random.Random(0)

    def noise(length):
        return "".join(chance.choices(string.ascii_letters + string.digits, k=length))

    names = [f"test_{noise(150)}" for _ in range(1980)]
    ops = [f"aten::{noise(150)}" for _ in names]

    def base(flow):
        return [builders.case(name, delegated={op: 1}) for name, op in zip(names, ops, strict=True)]

    def head(start):
        def cases(flow):
            made = base(flow)
            for index in range(start, start + 990):
                made[index] = replace(made[index], pte=builders.pte(chance.randrange(2**53)))
            for index in range(start, start + 25):
                made[index] = builders.bare(names[index], outcome="failed", error=noise(400))
                op = ops[index + 25]
                made[index + 25] = builders.undelegated(
                    names[index + 25], op=op, fallbacks=(Fallback(op, noise(400), noise(400)),)
                )
            return made

        return cases

    number = hub.published(head(0), base)
    hub.say(number, "/drpte accept " + "\U0001f600" * 300)
    assert hub.status(number) == "success"
    hub.push(number)
    hub.deliver()
    hub.finish(number, head(990), base)
    hub.deliver()
    assert "New Failures" in hub.heading(number) and "lapsed" in hub.text(number)
    assert hub.text(number).endswith("</details>")


def test_the_comment_fits_whatever_the_settings_hold(hub):
    hub.configure(f"[github]\nallowed_labels = {[f'{n:0100}' for n in range(700)]}")
    assert "1 New Failure" in hub.heading(hub.published(failing))


def test_artifact_ids_out_of_time_order(hub):
    hub.artifact_ids = itertools.count(900, -1)
    hub.workflows, hub.reruns_keep_artifacts = ["xnnpack.yml"], True
    hub.configure('[github]\nworkflows = ["xnnpack.yml"]')
    upload_run(hub, hub.push_event("xnnpack.yml"), passing, "xnnpack")
    number = hub.open_pull()
    hub.deliver()
    for cases in (passing, failing):
        upload_run(hub, hub.latest_run(number), cases, "xnnpack")
    hub.deliver()
    assert hub.check(number) == "failure"
    assert not any("/pulls/" in request.path for request in hub.tick().requests)


def test_a_run_search_that_lags(hub):
    hub.lag_searches()
    baseline = hub.push_event()
    hub.measure(baseline)
    hub.end(baseline)
    number = hub.open_pull()
    assert list(hub.plan(hub.latest_run(number))[0].job.folder.glob("plan/baseline-*"))
    hub.finish(number)
    hub.deliver()
    assert hub.check(number) == "success"

    hub.lag_searches()
    hub.rerun(hub.latest_run(number), "maintainer")
    hub.finish(number, failing)
    hub.deliver()
    assert hub.check(number) == "failure"
