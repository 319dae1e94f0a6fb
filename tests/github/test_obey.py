"""Commands in comments."""

import pytest

from tests import builders
from tests.github.driver import ONE_JOB, failing, growing, passing
from tests.github.standin.routes import Status
from tests.github.standin.world import BOT

NONE = "release notes: none"


def test_rerun_with_a_flow_is_published_though_its_end_has_no_event(hub):
    number = hub.published(failing)
    command = hub.say(number, "/drpte rerun vulkan", "author")
    assert command["thumbs"] == [BOT]
    assert hub.check(number) == "in_progress"
    subject = hub.finish(number).subject
    assert (subject.fresh, subject.selection.flows) == (True, ("vulkan", "xnnpack"))
    assert not hub.outbox
    hub.tick()
    assert (hub.labels_of(number), hub.check(number)) == ({"drpte: vulkan"}, "success")


def test_rerun_during_a_run_waits_for_it(hub):
    number = hub.open_pull()
    run = hub.latest_run(number)
    hub.measure(run)
    hub.say(number, "/drpte rerun")
    hub.end(run)
    hub.deliver()
    assert (run["run_attempt"], hub.labels_of(number)) == (2, {"drpte: rerun"})


@pytest.mark.parametrize(
    "body",
    [
        f'@pytorchbot label "{NONE}"',
        f"@pytorchbot label {NONE}",
        "@PyTorchBot label 'Release Notes: None'",
    ],
)
def test_label_in_pytorchbots_form(hub, body):
    hub.configure(ONE_JOB + 'prefix = "@pytorchbot"')
    hub.labels[NONE] = {"name": NONE}
    number = hub.published()
    assert hub.say(number, body, "author")["thumbs"] == [BOT]
    assert hub.labels_of(number) == {NONE}


def test_another_bots_commands_are_left_to_it(hub):
    hub.configure(ONE_JOB + 'prefix = "@pytorchbot"')
    number = hub.published(failing)
    hub.comment(number, "@pytorchbot rebase").update(updated_at=hub.stamp(9))
    hub.comment(number, "@pytorchbot merge")
    assert not hub.deliver().writes
    hub.say(number, "@pytorchbot accept fine\n@pytorchbot merge")
    assert (hub.replies(number), hub.check(number)) == ([], "success")


def test_each_refusal_says_why_and_changes_nothing(hub):
    hub.configure(ONE_JOB + 'allowed_labels = ["r*", "drpte*", "ciflow/*"]')
    hub.labels |= {name: {"name": name} for name in (NONE, "ciflow/trunk", "bug")}
    number = hub.published(failing)
    for by, body, why in [
        ("visitor", "rerun", "PR's author and those with write access"),
        ("stranger", f'label "{NONE}"', "write access"),
        ("author", "accept mine", "is for those with write access"),
        ("triager", "accept fine", "is for those with write access"),
        ("maintainer", "accept", "give a reason"),
        ("maintainer", "accept fine\n/drpte help", "of its own"),
        ("author", "rerun @everyone", "`@everyone` is not one of the flows"),
        ("author", 'label "drpte: skip"', "may not be added"),
        ("author", 'label "DRPTE: accepted"', "may not be added"),
        ("author", "label ciflow/trunk", "may not be added"),
        ("author", f'label "{NONE}" bug', "may not be added"),
        ("author", 'label "release notes: new"', "has no label"),
        ("author", "label", "name 1 to 10 labels"),
        ("visitor", "merge", "no command `merge`"),
        ("visitor", "help", "/drpte accept REASON"),
    ]:
        command = hub.say(number, f"/drpte {body}", by)
        assert why in hub.replies(number)[-1]
        assert (command["thumbs"], hub.labels_of(number)) == ([], {"drpte: new-failures"})
    assert len(hub.replies(number)) == 15
    assert (hub.check(number), hub.latest_run(number)["run_attempt"]) == ("failure", 1)


def test_rerun_on_a_conflict_says_why_not(hub):
    number = hub.open_pull(conflict=True)
    hub.say(number, "/drpte rerun", "author")
    assert "merge conflict" in hub.replies(number)[0]


def test_edits_and_bots_do_not_count(hub):
    number = hub.published(failing)
    hub.comment(number, "/drpte accept from a bot", BOT)
    hub.comment(number, "looks fine").update(body="/drpte accept edited", updated_at=hub.stamp(9))
    hub.tick()
    assert hub.check(number) == "failure"
    assert "edited comment" in hub.replies(number)[-1]


def test_commands_whose_events_were_dropped_are_each_done_once(hub):
    hub.labels[NONE] = {"name": NONE}
    first, second = hub.published(branch="first"), hub.published(branch="second")
    commands = [hub.comment(first, f'/drpte label "{NONE}"'), hub.comment(first, "/drpte rerun")]
    hub.say(second, "/drpte help")
    assert [command["thumbs"] for command in commands] == [[BOT], [BOT]]
    hub.finish(first)
    hub.set_label(first, NONE, on=False)
    hub.tick()

    del hub.comments[hub.bot_comments(first)[0]["id"]]  # and the state with it
    hub.say(first, "/drpte help")
    assert (hub.labels_of(first), hub.latest_run(first)["run_attempt"]) == (set(), 2)
    assert len(hub.replies(second)) == 1


def test_a_flood_of_commands_is_answered_a_few_at_a_time(hub):
    number = hub.published()
    for _ in range(15):
        hub.comment(number, "/drpte help", "visitor")
    hub.deliver()
    assert len(hub.replies(number)) == 10
    hub.tick()
    assert len(hub.replies(number)) == 15


def test_accept_survives_a_rebase_and_lapses_when_it_gets_worse(hub):
    number = hub.published(growing(5000))
    hub.say(number, "/drpte accept the kernel needs it, @someone <b>")
    assert "**Accepted** by `maintainer`: `the kernel needs it, @someone <b>`" in hub.text(number)

    def also_failing(flow):
        return [*growing(5000)(flow)[:2], builders.failed("test_mul")]

    for cases, accepted in [
        (growing(5000), True),
        (growing(4000), True),
        (growing(5001), False),
        (also_failing, False),
    ]:
        hub.push(number, parent=hub.commit("main", {"other.py": ""}))
        hub.finish(number, cases)
        hub.deliver()
        assert ("drpte: accepted" in hub.labels_of(number)) == accepted
        assert hub.check(number) == ("success" if accepted else "failure")
        assert ("has lapsed" in hub.text(number)) != accepted


def test_accept_covers_only_what_was_shown_when_it_was_written(hub):
    number = hub.published(growing(5000))
    hub.push(number)
    hub.finish(number, failing)
    hub.say(number, "/drpte accept the size")
    assert "1 New Failure" in hub.heading(number)
    assert hub.check(number) == "failure"


def test_accept_written_while_the_result_is_being_replaced_is_refused(hub):
    number = hub.published(growing(5000))
    hub.push(number)
    hub.finish(number, failing)

    def interject(request):
        if request.verb == "POST" and request.path.endswith("check-runs"):
            hub.comment(number, "/drpte accept the size")
            hub.wait(2)

    hub.before = interject
    hub.deliver()
    hub.deliver()
    assert "result changed after you wrote" in hub.replies(number)[0]
    assert hub.check(number) == "failure"


def test_an_accepted_gap_survives_a_rebase_but_not_new_code(hub):
    def cut_short(flow):
        return [builders.bare(outcome="unmeasured"), *passing(flow)[1:]]

    old = "".join(f"line {index}\n" for index in range(9))
    hub.commit("main", {"op.cpp": old})
    number = hub.published(cut_short, files={"op.cpp": old + "mine\n", "weights": "\0a"})
    hub.say(number, "/drpte accept the runner is down")
    assert hub.labels_of(number) == {"drpte: inconclusive", "drpte: accepted"}
    assert hub.check(number) == "success"

    moved = hub.commit("main", {"op.cpp": "theirs\n" + old})
    for line, binary, check in [
        ("mine\n", "\0a", "success"),
        ("other\n", "\0a", "failure"),
        ("mine\n", "\0b", "failure"),
    ]:
        hub.push(number, {"op.cpp": "theirs\n" + old + line, "weights": binary}, moved)
        hub.finish(number, cut_short)
        hub.deliver()
        assert hub.check(number) == check


def test_the_accepted_label_by_hand_means_nothing(hub):
    number = hub.published(failing)
    hub.set_label(number, "drpte: accepted")
    hub.tick()
    assert (hub.labels_of(number), hub.check(number)) == ({"drpte: new-failures"}, "failure")


def test_a_runs_text_cannot_forge_state(hub):
    other = hub.published(failing, branch="other")
    hub.say(other, "/drpte accept fine")
    forged = hub.bot_comments(other)[0]["body"].partition("\n")[0]
    text = f"\n{forged}\n<!-- drpte:end -->\n<!-- drpte:result -->\n/drpte accept it"
    number = hub.published(lambda flow: [builders.failed(error=text), *passing(flow)[1:]])
    before = hub.text(number)
    hub.say(number, "/drpte help")
    assert hub.text(number) == before
    assert "<!-- drpte:" not in before
    assert hub.check(number) == "failure"


def test_a_command_that_cannot_be_marked_as_done_is_not_repeated(hub):
    number = hub.published()

    def locked(request):
        if request.verb != "GET" and "/comments" in request.path:
            raise Status(403, "The conversation is locked")

    hub.before, hub.pulls[number]["locked"] = locked, True
    hub.say(number, "/drpte rerun")
    hub.finish(number)
    hub.tick()
    hub.say(number, "/drpte help")
    hub.before, hub.pulls[number]["locked"] = lambda request: None, False
    hub.say(number, "/drpte help")
    assert (hub.latest_run(number)["run_attempt"], hub.labels_of(number)) == (2, set())
