"""The action's steps that run the PR's code. They have no token."""

import dataclasses
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.ids import SCRIPTS
from bot.core.run import Run
from bot.core.words import listed, plain
from bot.diff.change import change_between
from bot.diff.git import GitRepository
from bot.formats.files import write_whole
from bot.formats.own_files import LOGS
from bot.formats.run_file import read_run, write_run
from bot.github.jobs.actions_job import ActionsJob, warn
from bot.github.jobs.baselines import artifact_of, names_of
from bot.github.jobs.plan_files import Manifest, Plan, read_plan
from bot.github.settings import KEEPER
from bot.measure.env.build_archive import attach_packages, detach_packages, pack, unpack
from bot.measure.env.store import Store
from bot.measure.env.targets import resolve_targets
from bot.measure.reuse.drift import MOST_INHERITED, drift
from bot.measure.session import Session
from bot.measure.side.workspace import Tuning
from bot.report.escaping import prose
from bot.system.host import Host, Progress
from bot.system.redaction import DECLARED
from bot.tasks.missing_access import missing_access
from bot.tasks.surroundings import cache_dir, explaining_shortages, measured_environ

ARCHIVE, PACKAGES = "built/builds.tar", "packages"
PACKAGES_KEY = "packages-key"  # action.yml reads this file, in the artifact or the cached builds


def build(job: ActionsJob, number: int, python: Path | None, progress: Progress) -> None:
    """Builds both sides for all the jobs that share one of the plan's builds."""
    plan = read_plan(job.folder)
    if not 0 <= number < len(plan.builds):
        raise InputError(f"The plan has no build {number}. Pass the matrix's `plan` and `job`.")
    host = _host(job, plan, python, job.folder / "built", progress)
    commits = [*filter(None, [plan.subject.merge_base, plan.subject.head])]
    selections = [
        g.selection.on_a_side for g in plan.groups if plan.build_of(g) == plan.builds[number]
    ]
    with explaining_shortages(), ExitStack() as stack:
        _attach_packages(job)
        targets = [
            target
            for selection in selections
            for target in resolve_targets(
                commits, selection, plan.settings, host, stack, to_run=False
            )
        ]
        Store(job.builds, progress, stack).evict(keep=0)  # what the cache brought and is not in use
        may_cache = job.may_cache(plan.settings.github.secrets)
        name = detach_packages(job.builds, job.folder / PACKAGES) if may_cache else ""
        pack(targets, job.builds, job.folder / ARCHIVE)
    if name:
        job.set_outputs(**{PACKAGES_KEY: f"drpte-packages-{name}"})
        for folder in (job.builds, job.folder / "built"):
            write_whole(folder / PACKAGES_KEY, f"drpte-packages-{name}")


def _attach_packages(job: ActionsJob) -> None:
    (job.builds / PACKAGES_KEY).unlink(missing_ok=True)
    attach_packages(job.builds, job.folder / PACKAGES)


def _host(job: ActionsJob, plan: Plan, python: Path | None, logs: Path, progress: Progress) -> Host:
    github, repo, environ = plan.settings.github, Path(job["GITHUB_WORKSPACE"]), measured_environ()
    pull = job.event().pull_request
    for name in github.secrets:
        # A workflow passes a secret that it lacks as empty text, which libraries take for a token.
        if not environ.get(name) or (pull and pull.is_from_a_fork):
            environ.pop(name, None)
    environ[DECLARED] = " ".join(github.secrets)
    python = python or (Path(github.python) if github.python else None)
    return Host(repo, cache_dir(), environ, python, logs, progress, job.builds, may_install=True)


def measure(job: ActionsJob, number: int | None, python: Path | None, progress: Progress) -> None:
    """Measures one of the plan's jobs, or else all of them."""
    plan = read_plan(job.folder)
    if number is not None and not 0 <= number < len(plan.jobs):
        raise InputError(f"The plan has no job {number}. Pass the matrix's `plan` and `job`.")
    if not plan.jobs:
        print("Nothing to measure: the PR is skipped, or has a newer commit.")
        return
    artifact = f"drpte-job-{plan.attempt}-{number or 0}-{job.attempt}"
    if job.workflow == KEEPER:
        index, shard = plan.jobs[number or 0]
        artifact = artifact_of(names_of(plan.groups[index].selection)[0], shard)
    job.set_outputs(artifact=artifact)
    if (archive := job.folder / ARCHIVE).exists():
        unpack(archive, job.builds)
    _attach_packages(job)
    errors = []
    for index, shard in plan.jobs if number is None else [plan.jobs[number]]:
        try:
            with explaining_shortages():
                _measure(job, plan, index, shard, python, progress)
        except InputError as error:
            errors.append(plain(str(error)))
    manifest = Manifest(plan.subject, " ".join(errors))
    write_whole(job.folder / "upload/manifest.json", msgspec.json.encode(manifest))
    if errors:
        raise InputError(manifest.error)


def _measure(
    job: ActionsJob, plan: Plan, index: int, shard: int, python: Path | None, progress: Progress
) -> None:
    subject, group = plan.subject, plan.groups[index]
    host = _host(job, plan, python, job.folder / f"upload/{LOGS}/{index}-{shard}", progress)
    host = dataclasses.replace(
        host,
        scripts=job.folder / "upload" / SCRIPTS,
        found_models=plan.found_models,
        baselines=sorted(job.folder.glob("plan/baseline-*.json")),
    )
    shards = group.shards if group.shards.count > 1 else None
    stored = job.folder / f"plan/baseline-{index}.json"
    trunk = read_run(stored) if stored.exists() else None
    baseline = None if subject.fresh else trunk
    is_check_due = bool(baseline and not subject.pull and baseline.inherited >= MOST_INHERITED)
    tuning = Tuning(fresh=subject.fresh or is_check_due, shards=shards, shard=shard)
    session = Session(group.selection, plan.settings, host, tuning)

    def upload(run: Run, side: str) -> None:
        # A suite behind a link runs under its real path, but the publisher knows the plan's name.
        selection = replace(run.selection, suites=group.selection.suites)
        path = job.folder / f"upload/{side}-{index}-{shard}.json"
        write_run(replace(run, selection=selection), path)

    if subject.pull:
        base, head = session.measure_pair(subject.merge_base, subject.head, baseline)
        upload(base, "base")
    else:
        head = session.measure_one(subject.head, baseline)
    missing = missing_access(head, trunk, subject, job.event().pull_request, host)
    upload(replace(head, missing_access=tuple(missing)), "head")
    if baseline and is_check_due:
        _report_drift(job, plan, baseline, head, host)


def _report_drift(job: ActionsJob, plan: Plan, baseline: Run, fresh: Run, host: Host) -> None:
    """The job still succeeds, so that the fresh Run becomes the baseline."""
    with suppress(InputError):  # the baseline's commit is gone
        commits = map(
            GitRepository(host.repo, host.environ).commit, (baseline.commit, fresh.commit)
        )
        if found := drift(baseline, fresh, change_between(*commits), plan.settings):
            cases = listed(dict.fromkeys(each.case for each in found), 10)
            words = (
                f"The baseline had drifted: a fresh run differs in {cases}, though nothing that "
                "they ran has changed. Recent baselines may have hidden that."
            )
            warn(words)
            job.add_summary(prose(words))
