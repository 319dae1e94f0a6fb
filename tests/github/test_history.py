"""The trunk's record on the stand-in GitHub: the job that writes it, and the comments."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.ids import HISTORY_BRANCH
from bot.formats.run_file import decode_run, encode_run
from bot.history.commits import trunk_up_to
from bot.history.timeline import timeline_of
from bot.measure.reuse.drift import MOST_INHERITED
from bot.tasks.record import record
from tests.builders import ENVIRONMENT, bare
from tests.github.driver import ONE_JOB, failing, growing, passing
from tests.github.standin.server import WRITE_TOKEN
from tests.github.standin.world import FORK
from tests.history.records import new_branch

ADD = ("xnnpack", passing("xnnpack")[0].id)


@pytest.fixture
def hub(hub):
    hub.configure(f"{ONE_JOB}history = true\n")
    return hub


def pushed(hub, cases=passing, number=None, **options):
    """A commit on the trunk, and its finished run. With `number`, it merges that PR."""
    hub.merge(number) if number else hub.commit("main", {"code.py": str(next(hub.ids))})
    run = hub.push_event()
    hub.measure(run, cases, **options)
    hub.end(run, "failure" if options.get("lose") else "success")
    return run


def recorded(hub, run, token=WRITE_TOKEN):
    return hub.step(hub.job(run, "workflow_run", {"workflow_run": run}, token), record)


def timeline(hub):
    branch = new_branch(hub.git_dir)
    return timeline_of(branch.read(), trunk_up_to(branch.repository, "main"))


def commits(hub):
    return [each.commit.sha for each in timeline(hub).recorded]


def badge(hub):
    return hub.git("show", f"{HISTORY_BRANCH}:badge.svg")


def test_twenty_racing_pushes_lose_no_entry(hub):
    runs = [pushed(hub, growing(n) if n < 19 else failing) for n in range(20)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda run: recorded(hub, run), runs))
    assert commits(hub) == [run["head_sha"] for run in runs]
    assert [r.size for _, r in timeline(hub).cases[ADD]] == [*range(2048, 2067), 2048]
    assert hub.git("rev-list", "--count", HISTORY_BRANCH) == "20"
    assert "1 failing" in badge(hub)


def test_late_lost_and_force_pushed_commits(hub):
    late, lost, latest = pushed(hub), pushed(hub), pushed(hub, failing)
    recorded(hub, latest)
    recorded(hub, late)
    assert commits(hub) == [late["head_sha"], latest["head_sha"]]
    assert "1 failing" in badge(hub)

    dropped = pushed(hub, failing)
    hub.commit("main", {"code.py": "rewritten"}, parent=lost["head_sha"])
    hub.wait(3600)
    recorded(hub, rewritten := pushed(hub))
    recorded(hub, dropped)
    assert commits(hub) == [run["head_sha"] for run in (late, lost, rewritten)]
    assert "no failures" in badge(hub)


def test_only_a_push_to_the_repository_itself_is_recorded(hub):
    number = hub.published(failing)
    of_a_fork = hub.push_event(repo=FORK)
    hub.measure(of_a_fork, failing)
    hub.end(of_a_fork)
    hub.wait(3600)
    for run in (hub.latest_run(number), of_a_fork):
        recorded(hub, run)
    hub.step(hub.job(of_a_fork, "workflow_dispatch", {}, WRITE_TOKEN), record)
    assert commits(hub) == []
    with pytest.raises(InputError, match="runs on `workflow_run`"):
        hub.step(hub.job_in(hub.latest_run(number), WRITE_TOKEN), record)


def test_a_lost_shard_is_incomplete_until_a_rerun_brings_it(hub):
    hub.configure("[github]\nhistory = true\nshard_minutes = 0.001\nmax_shards = 2\n")
    recorded(hub, run := pushed(hub, lose=[0]))
    assert "incomplete" in badge(hub)
    hub.rerun(run, "maintainer")
    hub.measure(run)
    hub.end(run)
    recorded(hub, run)
    assert "no failures" in badge(hub)


def test_the_comment_says_since_when_and_does_without_a_record_that_it_cannot_read(hub, capsys):
    hub.is_private = True
    recorded(hub, pushed(hub))
    recorded(hub, broke := pushed(hub, failing))
    pushed(hub, failing)
    assert f"since `{broke['head_sha'][:10]}`" in hub.text(hub.published(failing, failing))
    secret = base64.b64encode(f"x-access-token:{WRITE_TOKEN}".encode())
    assert not any(secret in file.read_bytes() for file in hub.folder.rglob("config"))

    hub.commit(
        HISTORY_BRANCH,
        {f"entries/0001/000-{broke['head_sha']}.json": '{"format": 9}'},
        hub.git("rev-parse", HISTORY_BRANCH),
    )
    text = hub.text(hub.published(failing, failing, branch="other"))
    assert "BROKEN TRUNK" in text and "since" not in text
    assert "leaves out the trunk's history" in capsys.readouterr().out


@pytest.mark.parametrize("order", [(0, 1, 2, 1), (2, 0, 1, 0)])
def test_a_regression_that_no_comment_showed_is_told_once_to_its_pr(hub, order):
    guilty, innocent = hub.published(), hub.published(branch="other")
    runs = [pushed(hub), pushed(hub, failing, guilty), pushed(hub, failing, innocent)]
    for index in order:
        recorded(hub, runs[index])
    [reply] = hub.replies(guilty)
    assert "1 New Failure" in reply
    assert f"drpte run {runs[0]['head_sha'][:7]} {runs[1]['head_sha'][:7]}" in reply
    assert hub.replies(innocent) == []


def with_fields(fields):
    def tamper(files):
        run = replace(decode_run(files["head-0.json"], ""), **fields)
        return files | {"head-0.json": encode_run(run)}

    return tamper


@pytest.mark.parametrize(
    ("shown", "merged", "before", "is_told"),
    [
        (failing, failing, {}, False),
        (growing(2000), growing(2200), {}, False),
        (growing(2000), growing(90_000), {}, True),
        (passing, failing, {"environment": replace(ENVIRONMENT, digest="other")}, False),
        (passing, failing, {"inherited": MOST_INHERITED}, False),
    ],
)
def test_only_news_that_is_the_prs_doing_is_told(hub, shown, merged, before, is_told):
    number = hub.published(shown)
    for run in (pushed(hub, tamper=with_fields(before)), pushed(hub, merged, number)):
        recorded(hub, run)
    assert bool(hub.replies(number)) == is_told


def test_no_pr_is_told_of_what_is_mended_or_may_be_anothers(hub):
    mended, first, second = (hub.published(branch=name) for name in "abc")
    start, late = pushed(hub), pushed(hub, failing, mended)
    for run in (start, pushed(hub), late):
        recorded(hub, run)
    hub.merge(first)
    assert "1 New Failure" in recorded(hub, pushed(hub, failing, second)).summary
    assert [hub.replies(number) for number in (mended, first, second)] == [[], [], []]


def first_is(outcome, **fields):
    def cases(flow):
        first, *rest = passing(flow)
        return [bare(test=first.test, flow=flow, outcome=outcome, **fields), *rest]

    return cases


def test_the_badge_follows_a_force_push_back_to_a_recorded_commit(hub):
    recorded(hub, broken := pushed(hub, failing))
    recorded(hub, pushed(hub))
    hub.git("update-ref", "refs/heads/main", broken["head_sha"])
    hub.branches["main"] = broken["head_sha"]
    recorded(hub, broken)
    assert "1 failing" in badge(hub)


def test_the_badge_is_not_green_for_a_tip_with_no_result_or_a_new_skip(hub):
    recorded(hub, pushed(hub))
    late = pushed(hub)
    for run in (pushed(hub, failing, lose=[0]), late):
        recorded(hub, run)
        assert "latest commit not measured" in badge(hub)
    recorded(hub, pushed(hub, first_is("skipped", stage="export")))
    assert "1 no longer exporting" in badge(hub)


def test_a_regression_just_after_a_missing_result_is_in_the_summary(hub, capsys):
    number = hub.published()
    recorded(hub, pushed(hub))
    recorded(hub, pushed(hub, first_is("unmeasured")))
    assert "1 New Failure" in recorded(hub, pushed(hub, failing, number)).summary
    assert "The trunk regressed" in capsys.readouterr().out
    assert hub.replies(number) == []


OTHER_PACKAGES = {"environment": replace(ENVIRONMENT, digest="other")}


@pytest.mark.parametrize(
    ("latest", "fields", "is_shown"),
    [
        (failing, OTHER_PACKAGES, True),
        (first_is("unmeasured"), {}, True),
        (growing(90_000), {}, False),
    ],
)
def test_a_late_entry_is_judged_by_its_own_regression(hub, capsys, latest, fields, is_shown):
    number = hub.published()
    start, late = pushed(hub), pushed(hub, failing, number)
    recorded(hub, start)
    recorded(hub, pushed(hub, latest, tamper=with_fields(fields)))
    recorded(hub, late)
    assert ("may still have it" in capsys.readouterr().out) == is_shown
    assert hub.replies(number) == []
