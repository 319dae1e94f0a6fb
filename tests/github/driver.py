"""Plays the Actions runner: runs the action's real steps against the stand-in GitHub."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.formats.run_file import encode_run
from bot.github.comment_state import MARKER
from bot.github.jobs.actions_job import ActionsJob, connect
from bot.github.jobs.plan_files import Manifest, read_plan
from bot.tasks import publish as publishing
from bot.tasks.plan import plan
from tests import builders
from tests.github.standin.server import READ_TOKEN, WRITE_TOKEN, StandIn
from tests.github.standin.world import BOT, HOME, NAME

SETTINGS = ".github/drpte.toml"
ONE_JOB = "[github]\nmax_shards = 1\n"


def passing(flow):
    return [builders.case(name, flow=flow) for name in ("test_add", "test_abs", "test_mul")]


def failing(flow):
    return [builders.failed("test_add", flow=flow), *passing(flow)[1:]]


def growing(by):
    return lambda flow: [builders.case("test_add", flow=flow, size=2048 + by), *passing(flow)[1:]]


@dataclass
class Step:
    """A step that has run."""

    job: ActionsJob
    status: int
    requests: list

    @property
    def writes(self):
        return [request for request in self.requests if request.verb != "GET"]

    @property
    def summary(self):
        return Path(self.job["GITHUB_STEP_SUMMARY"]).read_text()

    @property
    def outputs(self):
        text = Path(self.job["GITHUB_OUTPUT"]).read_text()
        return {name: value for name, _, value in re.findall(r"(.+)<<(.+)\n(.*)\n\2", text)}


class Hub(StandIn):
    timeout = 20

    def __init__(self, folder, settings=ONE_JOB):
        super().__init__(folder)
        self.commit("main", {"code.py": "", SETTINGS: settings})

    def configure(self, settings):
        self.commit("main", {SETTINGS: settings})

    def job(self, run, name, event, token):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "event.json").write_text(json.dumps(event | {"repository": HOME}))
        (folder / "output").touch()
        (folder / "summary").touch()
        variables = {
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_REPOSITORY": NAME,
            "GITHUB_TOKEN": token,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": folder / "event.json",
            "GITHUB_OUTPUT": folder / "output",
            "GITHUB_STEP_SUMMARY": folder / "summary",
            "GITHUB_RUN_ID": run["id"],
            "GITHUB_RUN_ATTEMPT": run["run_attempt"],
            "GITHUB_REF": f"refs/heads/{run['head_branch']}",
            "GITHUB_SHA": run["head_sha"],
            "GITHUB_WORKFLOW_REF": f"{NAME}/.github/workflows/{run['workflow']}@refs/heads/a/b",
            "GITHUB_WORKSPACE": folder / "workspace",
            "RUNNER_TEMP": folder,
        }
        return ActionsJob({name: str(value) for name, value in variables.items()})

    def job_in(self, run, token=READ_TOKEN):
        event = {}
        if pull := self.pulls.get(run["pull"]):
            event["pull_request"] = pull | {"head": pull["head"] | {"sha": run["head_sha"]}}
        if "group" in run:
            event["merge_group"] = run["group"]
        return self.job(run, run["event"], event, token)

    def step(self, job, function, *arguments):
        first = len(self.requests)
        repository = connect(job, self.wait, self.timeout)
        status = function(job, repository, *arguments)
        return Step(job, status, self.requests[first:])

    def plan(self, run):
        step = self.step(self.job_in(run), plan)
        return step, read_plan(step.job.folder)

    def measure(self, run, head=passing, base=passing, *, lose=(), tamper=None, planned=None):
        """Uploads what the planned jobs would, with Runs that hold the given cases."""
        planned = planned or self.plan(run)[1]
        subject = planned.subject
        for number, (index, shard) in enumerate(planned.jobs):
            group = planned.groups[index]
            sides = {"head": (head, subject.head), "base": (base, subject.merge_base)}
            files = {"manifest.json": msgspec.json.encode(Manifest(subject))}
            for side, (cases, commit) in sides.items():
                whole = [case for flow in group.selection.flows for case in cases(flow)]
                mine = tuple(case for case in whole if group.shards.shard_of(case.test) == shard)
                part = group.shards.shard(shard) if group.shards.count > 1 else None
                made = builders.run(*whole, commit=commit, selection=group.selection, shard=part)
                if commit:
                    files[f"{side}-0.json"] = encode_run(replace(made, cases=mine))
            if number not in lose:
                name = f"drpte-job-{planned.attempt}-{number}-{run['run_attempt']}"
                self.upload(run, name, tamper(files) if tamper else files)
        return planned

    def finish(self, number, head=passing, base=passing, **options):
        run = self.latest_run(number)
        planned = self.measure(run, head, base, **options)
        self.end(run, "failure" if options.get("lose") else "success")
        return planned

    def publish(self, name="schedule", event=None, *, killed=False):
        """One run of the publishing workflow. A job that is killed uploads nothing."""
        main = {"ref": "main", "sha": self.branches["main"], "repo": HOME}
        run = self.start("drpte-publish.yml", name, main, "Dr. PTE publish")
        job = self.job(run, name, event or {}, WRITE_TOKEN)
        first = len(self.requests)
        try:
            step = self.step(job, publishing.publish, True)
        finally:
            self.last_job = job
            pages = [] if killed else sorted(job.folder.glob("pages/*.html"))
            for page in pages:
                self.upload(run, page.name, page.read_bytes())
            if pages:
                self.step(job, publishing.link)
            cursor = job.folder / "cursor/cursor.json"
            if cursor.exists() and not killed:
                self.upload(run, "drpte-cursor", {"cursor.json": cursor.read_bytes()})
        return Step(job, step.status, self.requests[first:])

    def follow_up(self, meanwhile=lambda: None):
        """The last publisher's second job, if it has one. Returns whether it had."""
        awaited = Step(self.last_job, 0, []).outputs.get("awaited")
        if awaited:

            def sleep(seconds):
                self.wait(seconds)
                meanwhile()

            self.outbox = []
            repository = connect(self.last_job, sleep)
            publishing.wait(self.last_job, repository, awaited)
            self.deliver()
        return bool(awaited)

    def deliver(self):
        """Delivers the newest event and drops the rest, as a busy concurrency group does."""
        event, self.outbox = self.outbox[-1], []
        return self.publish(*event)

    def tick(self):
        self.outbox = []
        self.wait(900)
        return self.publish()

    def published(self, head=passing, base=passing, **pull):
        number = self.open_pull(**pull)
        self.finish(number, head, base)
        self.deliver()
        return number

    def say(self, number, body, by="maintainer"):
        comment = self.comment(number, body, by)
        self.deliver()
        return comment

    def bot_comments(self, number):
        return [c for c in self.comments_of(number) if c["user"]["login"] == BOT]

    def text(self, number):
        [comment] = [c for c in self.bot_comments(number) if c["body"].startswith(MARKER)]
        return comment["body"].partition("\n")[2]

    def heading(self, number):
        return re.search(r"^## .*", self.text(number), re.MULTILINE)[0]

    def summary(self):
        """The text of the latest check, which a PR with no comment has too."""
        return self.checks[max(self.checks)]["output"]["summary"]

    def replies(self, number):
        return [c["body"] for c in self.bot_comments(number) if not c["body"].startswith(MARKER)]

    def status(self, number=None, commit=None):
        """What branch protection sees."""
        commit = commit or self.pulls[number]["head"]["sha"]
        wanted = commit, "Dr. PTE verdict"
        states = [s["state"] for s in self.statuses if (s["sha"], s["context"]) == wanted]
        return states[-1] if states else None

    def check(self, number, name="Dr. PTE"):
        head = self.pulls[number]["head"]["sha"]
        checks = [c for c in self.checks.values() if (c["head_sha"], c["name"]) == (head, name)]
        return (checks[-1]["conclusion"] or checks[-1]["status"]) if checks else None
