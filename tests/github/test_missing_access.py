"""A case that works on neither side is no good news if its job lacked a secret or a submodule."""

import msgspec
import pytest

from bot.core.merge import merge_runs
from bot.core.run import MissingAccess
from bot.measure.session import Session
from bot.tasks.measure_job import measure
from tests import builders
from tests.github.driver import ONE_JOB, passing
from tests.github.standin.commits import Commits, Gitlink
from tests.github.standin.world import user
from tests.github.test_applications import fetched

GATED = "tests/test_models.py::test_gated[xnnpack]"
SECRETS = ONE_JOB + 'secrets = ["HF_TOKEN"]'


def ending(outcome, error="needs HF_TOKEN", **fields):
    case = builders.bare("test_gated", **{"test": GATED} | fields, outcome=outcome, error=error)
    return lambda flow: [case, *passing(flow)]


def stock_skip(flow):
    return [builders.bare("test_off", outcome="disabled"), *passing(flow)]


@pytest.fixture
def review(hub, monkeypatch):
    """Runs the real steps of a job, but with made-up cases on both sides."""

    def review(number, cases):
        def pair(session, *commits):
            made = {"selection": session.selection}
            return [builders.run(*cases("xnnpack"), commit=c, **made) for c in commits[:2]]

        monkeypatch.setattr(Session, "measure_pair", pair)
        run = hub.latest_run(number)
        job = fetched(hub, run)[0].job
        measure(job, None, None, lambda *_: None)
        files = {path.name: path.read_bytes() for path in job.folder.glob("upload/*.json")}
        hub.upload(run, "drpte-job-1-0-1", files)
        hub.end(run)
        hub.deliver()
        return hub.status(number)

    monkeypatch.setenv("HF_TOKEN", "made-up-for-this-test")
    return review


def store_baseline(hub, cases):
    run = hub.push_event()
    hub.measure(run, cases)
    hub.end(run)


@pytest.mark.parametrize("outcome", ["failed", "skipped", "disabled"])
def test_a_fork_without_its_secret_has_a_gap_that_can_be_accepted(hub, review, outcome):
    hub.configure(SECRETS)
    store_baseline(hub, ending("passed"))
    number = hub.open_pull()
    assert review(number, ending(outcome)) == "failure"
    text = hub.text(number)
    assert text.count("without `HF_TOKEN`") == 1 and "push it to a branch" in text
    hub.say(number, "/drpte accept the queue will measure it")
    assert hub.status(number) == "success"


@pytest.mark.parametrize(
    ("trunk", "cases", "fresh", "status"),
    [
        (ending("failed"), ending("failed"), False, "success"),
        (ending("failed"), ending("failed"), True, "success"),
        (ending("failed", "wrong shape"), ending("failed"), False, "failure"),
        (ending("disabled", "too slow"), ending("disabled"), False, "failure"),
        (None, ending("disabled"), False, "failure"),
        (None, stock_skip, False, "success"),
    ],
)
def test_what_excuses_a_forks_case(hub, review, trunk, cases, fresh, status):
    hub.configure(SECRETS)
    if trunk:
        store_baseline(hub, trunk)
    number = hub.open_pull()
    hub.set_label(number, "drpte: rerun", on=fresh)
    assert review(number, cases) == status


def test_dependabot_is_told_of_its_own_secrets(hub, review, monkeypatch):
    hub.configure(SECRETS)
    assert review(hub.open_pull("own", fork=False), ending("disabled")) == "success"
    number = hub.open_pull(fork=False)
    hub.pulls[number]["user"] = user("dependabot[bot]")
    monkeypatch.setenv("HF_TOKEN", "")
    assert review(number, ending("disabled")) == "failure"
    assert "--app dependabot" in hub.text(number)


def submodule(path, url, commit):
    return {".gitmodules": f'[submodule "a"]\npath = {path}\nurl = {url}\n', path: Gitlink(commit)}


@pytest.mark.parametrize("path", ["lib", "lib/inner"])
def test_a_submodule_that_was_not_fetched_is_a_gap_once_a_case_is_broken(hub, review, path):
    commit = "1" * 40
    if path != "lib":
        library = Commits(hub.folder / "example/library.git")
        commit = library.commit("main", submodule("inner", "../absent.git", commit))
    hub.commit("main", submodule("lib", "../library.git", commit))
    store_baseline(hub, ending("failed"))
    number = hub.open_pull(fork=False)
    assert review(number, ending("failed")) == "failure"
    assert f"submodule `{path}`" in hub.text(number) and "`token`" in hub.text(number)
    assert review(hub.open_pull("sound"), stock_skip) == "success"


def test_shards_share_one_gap_and_each_ones_excuses():
    cases = [builders.bare(name, outcome="disabled") for name in ("test_a", "test_b", "test_c")]
    lacks = [MissingAccess("secrets_withheld", "No secret.", (case.id,)) for case in cases[:2]]
    base = builders.run(*cases, builders.case())
    head = merge_runs([msgspec.structs.replace(base, missing_access=(lack,)) for lack in lacks])
    [gap] = builders.comparison(base, head).report.gaps
    assert "test_c" in gap.detail and "test_a" not in gap.detail
