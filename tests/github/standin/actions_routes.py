"""The stand-in's API for workflow runs and artifacts."""

from datetime import timedelta

from tests.github.standin.routes import Listing, Status, found, require, route
from tests.github.standin.world import BOT


def public(artifact):
    return {key: value for key, value in artifact.items() if key != "content"}


@route("POST", "/actions/workflows/([^/]+)/dispatches")
def dispatch(world, request, workflow):
    require(workflow == "drpte-publish.yml" and request["ref"] == "main")
    world.outbox.append(("workflow_dispatch", {}))  # even from the workflow's own token


@route("GET", "/actions/workflows/([^/]+)/runs")
def runs(world, request, workflow):
    if not any(run["workflow"] == workflow for run in world.runs.values()):
        raise Status(404, "Not Found")
    lags = world.searchable is not None and request.keys() - {"page", "per_page"}
    known = world.searchable if lags else world.runs
    listed = [run for run in reversed(known.values()) if run["workflow"] == workflow]
    fields = {"event": "event", "head_sha": "head_sha", "branch": "head_branch"}
    for key, field in (fields | {"status": "conclusion"}).items():
        listed = [run for run in listed if request.get(key, run[field]) == run[field]]
    return Listing(listed, "workflow_runs")


@route("GET", r"/actions/runs/(\d+)")
def run(world, request, identity):
    return found(world.runs, identity)


@route("GET", r"/actions/runs/(\d+)/jobs")
def jobs(world, request, identity):
    return Listing(world.jobs.get(int(identity), []), "jobs")


@route("POST", r"/actions/runs/(\d+)/rerun")
def rerun(world, request, identity):
    run = found(world.runs, identity)
    too_old = run["created_at"] < f"{world.now - timedelta(days=30):%Y-%m-%dT%H:%M:%SZ}"
    if run["status"] != "completed" or too_old or run["run_attempt"] >= 50:
        raise Status(403, "This workflow run cannot be rerun")
    world.rerun(run, BOT)
    return {}


@route("POST", r"/actions/runs/(\d+)/cancel")
def cancel(world, request, identity):
    run = found(world.runs, identity)
    if run["status"] == "completed":
        raise Status(409, "Cannot cancel a workflow run that is completed.")
    world.end(run, "cancelled")
    return {}


@route("GET", r"/actions/runs/(\d+)/artifacts")
def run_artifacts(world, request, identity):
    listed = (public(each) for each in world.artifacts.values() if each["run"] == int(identity))
    return Listing(listed, "artifacts")


@route("GET", "/actions/artifacts")
def artifacts(world, request):
    newest_id_first = (world.artifacts[key] for key in sorted(world.artifacts, reverse=True))
    listed = (each for each in newest_id_first if each["name"] == request["name"])
    return Listing(map(public, listed), "artifacts")


@route("GET", r"/actions/artifacts/(\d+)/zip")
def download(world, request, identity):
    if found(world.artifacts, identity)["expired"]:
        raise Status(410, "Artifact has expired")
    other_host = world.url.replace("127.0.0.1", "localhost")
    until = world.now.timestamp() + 60
    raise Status(302, headers={"Location": f"{other_host}/blobs/{identity}?until={until}"})
