"""Minutes and requests, as docs/github.md gives them."""

import re
import subprocess

import pytest
import yaml

from bot.core.errors import InputError
from bot.tasks.init import install
from tests.github.driver import failing
from tests.github.standin.routes import Status
from tests.github.tools import ACTION, PROJECT


def documented(row):
    """The figures in a row of the page's table."""
    page = (PROJECT / "docs/github.md").read_text()
    cells = re.search(rf"^\| {row}[^|]*\|(.*)", page, re.MULTILINE)[1].split("|")
    return [int(cell) for cell in cells if cell.strip().isdigit()]


def test_an_idle_month(hub, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path / "repo"], check=True)
    list(install(tmp_path / "repo", ACTION, [], [], {"export": "", "build": ""}, force=False))
    files = (tmp_path / "repo/.github/workflows").iterdir()
    triggers = [yaml.safe_load(file.read_text())[True] for file in files]
    [timer] = [each for each in triggers if "schedule" in each]
    assert list(timer) == ["schedule"]  # GitHub disables a workflow whole.
    [(minutes, hours, *days)] = [each["cron"].split() for each in timer["schedule"]]
    assert days == ["*"] * 3
    ticks = 31 * len([(int(m), int(h)) for m in minutes.split(",") for h in hours.split(",")])
    assert 2 * ticks <= 150  # even if each took over a minute

    hub.close(hub.published())
    hub.tick()
    hub.wait(12 * 3600)
    idle = hub.tick()
    assert not idle.writes and not hub.follow_up()
    assert documented("An idle month") == [ticks, ticks * len(idle.requests)]


def test_one_pr_and_one_rerun(hub):
    hub.close(hub.published(branch="earlier"))
    hub.tick()
    first, number = len(hub.requests), hub.open_pull()
    steps = [hub.publish(*hub.outbox[-1]) for _ in ("requested", "in_progress")]
    hub.finish(number, failing)
    steps.append(hub.deliver())
    assert not hub.follow_up()
    assert documented("One push to a PR") == [len(steps) + 1, len(hub.requests) - first]

    first = len(hub.requests)
    hub.say(number, "/drpte rerun")
    assert hub.follow_up(lambda: hub.finish(number))
    assert documented("`/drpte rerun`") == [4, len(hub.requests) - first]


def test_the_result_of_a_rerun_command_needs_no_tick(hub):
    number = hub.published(failing)
    hub.say(number, "/drpte rerun")
    run, start = hub.latest_run(number), hub.now

    def end_after_ten_minutes():
        if (hub.now - start).total_seconds() > 600:
            hub.finish(number)

    assert hub.follow_up(end_after_ten_minutes)
    assert (run["run_attempt"], hub.status(number)) == (2, "success")
    assert (hub.now - start).total_seconds() < 660  # on the stand-in's clock
    assert not hub.follow_up()


def test_a_rerun_that_never_starts_is_not_waited_for_for_ever(hub):
    number = hub.published()
    hub.say(number, "/drpte rerun")
    hub.wait(5.9 * 3600)
    assert hub.follow_up(lambda: hub.wait(3600))
    assert not hub.follow_up()


def test_an_outage_is_followed_up_a_few_times_only(hub):
    number = hub.open_pull()

    def outage(request):
        if request.path.endswith(f"/pulls/{number}"):
            raise Status(503)

    hub.before = outage
    for step in (hub.deliver, *[hub.follow_up] * 3, hub.tick):
        with pytest.raises(InputError, match="failed on 1"):
            step()
    assert not hub.follow_up()
