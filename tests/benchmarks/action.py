"""Times each mode of `drpte action` on a copy of ExecuTorch, against the stand-in GitHub.

python -m tests.benchmarks.action [-k EXPR]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bot.tasks.demo import EDITS, create_repository
from tests.github.driver import SETTINGS, Hub, Step
from tests.github.standin.server import WRITE_TOKEN
from tests.github.standin.world import HOME
from tests.scratch import DRPTE, Scratch


def timed_step(title, scratch, job, mode, *options):
    start = time.perf_counter()
    command = [DRPTE, "action", "--mode", mode, *map(str, options)]
    done = subprocess.run(command, env={**scratch.environ, **job.variables}, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{mode} exited with {done.returncode}:\n{done.stderr.decode()[-2000:]}")
    print(f"| {title} | `{mode}` | {time.perf_counter() - start:.1f} s |", flush=True)
    return Step(job, 0, []).outputs


def run_workflow(title, scratch, hub, run):
    planning = hub.job_in(run)
    outputs = timed_step(title, scratch, planning, "plan")
    uploads = [(outputs["answers"], planning)] if outputs.get("answers") else []
    for entry in json.loads(outputs["matrix"]):
        job = hub.job_in(run)
        shutil.copytree(planning.folder / "plan", job.folder / "plan")
        subprocess.run(["git", "clone", "-q", hub.git_dir, job["GITHUB_WORKSPACE"]], check=True)
        timed_step(title, scratch, job, "fetch", "--job", entry["job"])
        outputs = timed_step(title, scratch, job, "measure", "--job", entry["job"])
        uploads.append((outputs["artifact"], job))
        shutil.rmtree(scratch.home / "cache")  # each job has a machine of its own
    for name, job in uploads:
        hub.upload(run, name, {f.name: f.read_bytes() for f in job.folder.glob("upload/*.json")})
    hub.end(run, "success")


def publish(title, scratch, hub, number):
    main = {"ref": "main", "sha": hub.branches["main"], "repo": HOME}
    (name, event), hub.outbox = hub.outbox[-1], []
    run = hub.start("drpte-publish.yml", name, main, "Dr. PTE publish")
    job = hub.job(run, name, event, WRITE_TOKEN)
    timed_step(title, scratch, job, "publish")
    for page in job.folder.glob("pages/*.html"):
        hub.upload(run, page.name, page.read_bytes())
    timed_step(title, scratch, job, "link")
    print(hub.text(number).partition("\n")[0], file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="")
    settings = f"keyword = {json.dumps(parser.parse_args().k)}\n"
    settings += 'suites = ["operators"]\n[github]\nmax_shards = 1\nhistory = true\n'
    settings += '[paths."backends/xnnpack"]\nflows = ["xnnpack"]\nreplace = true\n'
    with tempfile.TemporaryDirectory() as home, Hub(Path(home)) as hub:
        scratch = Scratch(Path(home, "executorch"), Path(home))
        scratch.root.mkdir()
        create_repository(scratch.root, Path(sys.executable))
        commits = {"main": scratch.commit({SETTINGS: settings}, parent=None)}
        commits["elsewhere"] = scratch.commit(append={"backends/nxp/__init__.py": "edited = 1\n"})
        commits["visitor"] = scratch.commit(edits=[EDITS["abs"]])
        for branch, commit in commits.items():
            scratch.git("push", "-qf", str(hub.git_dir), f"{commit}:refs/heads/{branch}")
        hub.branches.update(commits)

        push = hub.push_event()
        run_workflow("A push, with no baseline", scratch, hub, push)
        job = hub.job(push, "workflow_run", {"workflow_run": push}, WRITE_TOKEN)
        timed_step("A push, with no baseline", scratch, job, "record")
        for branch, title in (("elsewhere", "A PR elsewhere"), ("visitor", "A PR to a visitor")):
            number = hub.open_pull(branch)
            run_workflow(title, scratch, hub, hub.latest_run(number))
            publish(title, scratch, hub, number)


if __name__ == "__main__":
    main()
