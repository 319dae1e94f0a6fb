"""The plain workflow: one job measures and a second posts, both on pull_request."""

import pytest

from bot.core.errors import InputError
from bot.tasks.publish import publish
from tests.github.driver import failing, passing
from tests.github.standin.server import WRITE_TOKEN


@pytest.fixture
def run(hub):
    hub.workflows = ["review.yml"]
    return hub.latest_run(hub.open_pull(fork=False))


def post(hub, run, fail_on_regression=True):
    return hub.step(hub.job_in(run, WRITE_TOKEN), publish, fail_on_regression)


@pytest.mark.parametrize(
    ("cases", "fail", "status", "verdict"),
    [
        (passing, True, 0, "clean"),
        (failing, True, 1, "regressed"),
        (failing, False, 0, "regressed"),
    ],
)
def test_an_input_decides_whether_a_regression_fails_the_job(
    hub, run, cases, fail, status, verdict
):
    hub.measure(run, cases)
    step = post(hub, run, fail)
    assert (step.status, step.outputs["verdict"]) == (status, verdict)
    assert step.summary.strip() == hub.text(1)
    assert hub.labels_of(1) == ({"drpte: new-failures"} if cases is failing else set())
    again = post(hub, run, fail)
    assert (again.writes, again.status) == ([], status)


def test_a_measuring_job_that_died_fails_the_post(hub, run):
    step = post(hub, run)
    assert (step.status, step.outputs["verdict"]) == (3, "failed")


def test_a_late_post_for_an_old_head_changes_nothing(hub, run):
    hub.measure(run, failing)
    hub.push(1)
    step = post(hub, run)
    assert not step.writes
    assert "newer commit" in step.summary


def test_a_result_that_is_out_of_date_says_so(hub, run):
    hub.measure(run)
    hub.configure('flows = ["vulkan"]')
    assert post(hub, run).status == 3
    assert "cannot rerun itself" in hub.text(1)


@pytest.mark.parametrize(("measuring", "verdict"), [("success", "clean"), ("failure", "failed")])
def test_an_earlier_attempts_upload_stands_only_if_no_job_died_since(hub, run, measuring, verdict):
    hub.reruns_keep_artifacts = True
    hub.measure(run)
    hub.rerun(run, "maintainer")
    hub.end_job(run, measuring)
    assert post(hub, run).outputs["verdict"] == verdict


def test_a_refused_write_fails_the_post_whatever_the_verdict(hub, run):
    hub.measure(run)
    hub.denied = {"checks"}
    with pytest.raises(InputError, match="not published in full"):
        post(hub, run, fail_on_regression=False)
