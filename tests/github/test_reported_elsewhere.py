"""Failures that users of other bots reported. Each test names its report."""

import cmarkgfm
import pytest

from bot.formats.run_file import encode_run
from bot.tasks.publish import publish
from tests import builders
from tests.github.driver import ONE_JOB, failing, passing
from tests.github.standin.server import READ_TOKEN
from tests.github.standin.world import BOT


def test_our_comment_is_number_150(hub):
    """peter-evans/find-comment#24"""
    number = hub.open_pull()
    for _ in range(149):
        hub.comment(number, "chatter", "visitor")
    hub.tick()
    hub.finish(number, failing)
    hub.deliver()
    assert hub.bot_comments(number) == [hub.comments_of(number)[149]]
    assert "1 New Failure" in hub.heading(number)


def test_a_person_quotes_our_marker(hub):
    """pytorch/test-infra#8163"""
    other = hub.published(failing, branch="other")
    hub.say(other, "/drpte accept it is fine")
    accepted = hub.bot_comments(other)[0]["body"]
    number = hub.open_pull()
    copy = hub.comment(number, accepted, "author")
    hub.finish(number, failing)
    hub.deliver()
    assert copy["body"] == accepted
    assert "Accepted" not in hub.text(number)
    assert hub.check(number) == "failure"


def test_thousands_of_findings_fit(hub):
    """MishaKav/pytest-coverage-comment#15"""
    names = [f"test_{index}" for index in range(3000)]

    def broken(flow):
        return [builders.failed(name, error=f"{name.replace('1', 'x')} é" * 30) for name in names]

    number = hub.published(broken, lambda flow: [builders.case(name) for name in names])
    hub.say(number, "/drpte accept all of them")
    html = cmarkgfm.github_flavored_markdown_to_html(
        hub.text(number), cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE
    )
    assert "3,000 New Failures" in html
    assert " more" in html
    assert html.count("<details>") == html.count("</details>")
    assert "<td><code>/drpte help</code></td>" in html
    assert hub.check(number) == "success"


def test_a_read_only_token(hub, capsys):
    """andresz1/size-limit-action#46"""
    run = hub.latest_run(hub.open_pull())
    hub.measure(run, failing)
    step = hub.step(hub.job_in(run, READ_TOKEN), publish, False)
    assert (step.status, step.outputs["verdict"], hub.comments) == (0, "regressed", {})
    assert "1 New Failure" in step.summary
    assert (step.job.folder / "report/pr-1/report.html").exists()
    assert "The token may not comment" in capsys.readouterr().out


@pytest.mark.parametrize("order", [1, -1])
def test_one_branch_two_prs(hub, order):
    """py-cov-action/python-coverage-comment-action#730"""
    hub.commit("release", {"version": "1"})
    to_main, to_release = hub.open_pull("fix"), hub.open_pull("fix", base="release")
    for number, cases in [(to_main, failing), (to_release, passing)][::order]:
        hub.finish(number, cases)
        hub.deliver()
    assert "1 New Failure" in hub.heading(to_main)
    assert "No Failures" in hub.heading(to_release)
    assert hub.check(to_main) == "failure"
    assert hub.check(to_release, "Dr. PTE (#2)") == "success"


def test_a_late_run_of_the_old_head(hub):
    """codecov/feedback#35"""
    number = hub.open_pull()
    old = hub.latest_run(number)
    hub.measure(old, failing)
    hub.push(number, parent=hub.branches["main"])
    hub.finish(number)
    hub.deliver()
    hub.end(old)
    assert not hub.deliver().writes
    assert "No Failures" in hub.heading(number)


def test_main_has_moved_on(hub):
    """WordPress/gutenberg#45527"""
    fork_point = hub.branches["main"]
    hub.commit("fix", {"README": "typo"})
    hub.commit("main", {"code.py": "grows every PTE"})
    number = hub.open_pull("fix")
    assert hub.finish(number).subject.merge_base == fork_point
    hub.commit("main", {"code.py": "and again"})
    hub.deliver()
    assert "No Failures" in hub.summary()
    assert not hub.labels_of(number)


def test_no_base_result_excuses_no_failure(hub):
    """pytorch/test-infra#5028"""
    hub.workflows = ["backend.yml"]
    hub.configure('[github]\nworkflows = ["backend.yml"]')
    run = hub.latest_run(number := hub.open_pull())
    head = builders.run(*failing("xnnpack"), commit=run["head_sha"])
    hub.upload(run, "drpte-run-xnnpack", {"run.json": encode_run(head)})
    hub.end(run)
    hub.deliver()
    assert "no result for the merge base" in hub.text(number)
    assert "test_add" in hub.text(number)
    assert "BROKEN TRUNK" not in hub.text(number)
    assert hub.check(number) == "failure"


def test_base_and_head_fail_differently(hub):
    """pytorch/test-infra#4927"""
    crash = builders.bare(outcome="failed", stage="crash", error="killed by SIGSEGV")
    number = hub.published(lambda flow: [crash, *passing(flow)[1:]], failing)
    assert "SIGSEGV" in hub.text(number)
    assert "BROKEN TRUNK" not in hub.text(number)


def test_after_a_rerun_all_is_current_and_a_killed_run_is_not_pending(hub):
    """pytorch/test-infra#5765 and #5556"""
    number = hub.published(failing)
    run = hub.latest_run(number)
    hub.rerun(run, "maintainer")
    hub.deliver()
    assert (hub.check(number), hub.labels_of(number)) == ("in_progress", {"drpte: new-failures"})
    hub.finish(number)
    hub.deliver()
    assert (hub.check(number), hub.labels_of(number)) == ("success", set())

    hub.rerun(run, BOT)
    hub.tick()
    hub.end(run, "cancelled")
    hub.tick()
    assert "Cancelled" in hub.heading(number)


def test_a_label_that_a_person_removes_stays_off_for_that_commit(hub):
    """pytorch/probot#81"""
    number = hub.published(failing)
    hub.set_label(number, "drpte: new-failures", on=False)
    hub.tick()
    hub.set_label(number, "drpte: rerun")
    hub.finish(number, failing)
    hub.deliver()
    assert (hub.labels_of(number), hub.check(number)) == (set(), "failure")
    hub.push(number)
    hub.finish(number, failing)
    hub.deliver()
    assert hub.labels_of(number) == {"drpte: new-failures"}


@pytest.mark.parametrize("on_base_too", [False, True])
def test_an_import_error_is_never_green(hub, on_base_too):
    """pytorch/pytorch#65091"""

    def uncollected(flow):
        fields = {"outcome": "failed", "stage": "collect", "error": "ImportError: no module"}
        return [builders.bare(flow="", test="operators/test_ops.py", **fields)]

    number = hub.published(uncollected, uncollected if on_base_too else passing)
    assert hub.check(number) == "failure"
    assert "No Failures" not in hub.text(number)


def test_a_filtered_run_removes_no_test(hub):
    """EnricoMi/publish-unit-test-result-action#115"""
    push = hub.push_event()
    hub.measure(push)
    hub.end(push)
    hub.configure('keyword = "test_add"\n' + ONE_JOB)
    number = hub.open_pull()
    step, _ = hub.plan(hub.latest_run(number))
    assert not list(step.job.folder.glob("plan/baseline-*"))
    hub.finish(number, lambda flow: passing(flow)[:1], lambda flow: passing(flow)[:1])
    hub.deliver()
    assert "No Failures" in hub.heading(number)
    assert "removed" not in hub.text(number).lower()


def test_a_gain_does_not_cancel_a_loss(hub):
    """rust-lang/rustc-perf#887"""

    def sized(first, second):
        return lambda flow: [builders.case("a", size=first), builders.case("b", size=second)]

    number = hub.published(sized(20_000, 1000), sized(10_000, 90_000))
    assert hub.labels_of(number) == {"drpte: size-regression", "drpte: improved"}
    assert hub.check(number) == "failure"
