"""The stand-in's REST API, with GitHub's limits and oddities."""

import base64
import re

from tests.github.standin.world import BOT, HOME, PERMISSIONS, user

ROUTES = []


class Status(Exception):
    def __init__(self, code, message="", headers=None):
        self.code, self.message, self.headers = code, message, headers or {}


class Listing(list):
    """An answer that is paged, and wrapped if it has a key."""

    def __init__(self, items, key=None):
        super().__init__(items)
        self.key = key


def route(verb, pattern):
    return lambda function: ROUTES.append((verb, re.compile(pattern), function))


def found(table, key):
    if int(key) not in table:
        raise Status(404, "Not Found")
    return table[int(key)]


def require(condition):
    if not condition:
        raise Status(422, "Validation Failed")


@route("GET", "")
def repository(world, request):
    return HOME


@route("GET", "/contents/(.+)")
def contents(world, request, path):
    text = world.read_git("show", f"{request.get('ref', world.branches['main'])}:{path}")
    if text is None:
        raise Status(404, "Not Found")
    return {"encoding": "base64", "content": base64.encodebytes(text.encode()).decode()}


@route("GET", "/git/ref/heads/(.+)")
def branch_ref(world, request, name):
    if name not in world.branches:
        raise Status(404, "Not Found")
    return {"ref": f"refs/heads/{name}", "object": {"sha": world.branches[name]}}


@route("GET", r"/compare/(.+)\.\.\.(.+)")
def compare(world, request, base, head):
    if not world.merge_base(base, head):
        raise Status(404, "Not Found")
    files = world.changed(base, head)[:300]
    return {"merge_base_commit": {"sha": world.merge_base(base, head)}, "files": files}


@route("GET", "/pulls")
def pulls(world, request):
    def wanted(pull):
        head = f"{pull['head']['repo']['owner']['login']}:{pull['head']['ref']}"
        state = request.get("state", "open")
        return request.get("head", head) == head and state in ("all", pull["state"])

    key = "updated_at" if request.get("sort") == "updated" else "number"
    listed = sorted(filter(wanted, world.pulls.values()), key=lambda p: p[key], reverse=True)
    return Listing(pull | {"mergeable": None} for pull in listed)


@route("GET", r"/commits/(\w+)/pulls")
def pulls_with(world, request, commit):
    return Listing(pull for pull in world.pulls.values() if pull.get("merge_commit_sha") == commit)


@route("GET", r"/pulls/(\d+)")
def pull(world, request, number):
    return found(world.pulls, number)


@route("GET", r"/pulls/(\d+)/files")
def files(world, request, number):
    pull = found(world.pulls, number)
    return Listing(world.changed(pull["base"]["ref"], pull["head"]["sha"])[:3000])


@route("GET", "/collaborators/([^/]+)/permission")
def permission(world, request, login):
    if login not in PERMISSIONS:
        raise Status(404, "Not Found")
    return {"permission": PERMISSIONS[login]}


@route("GET", "/issues/comments")
def recent_comments(world, request):
    return Listing(c for c in world.comments.values() if c["updated_at"] >= request["since"])


@route("GET", r"/issues/(\d+)/comments")
def comments(world, request, number):
    return Listing(world.comments_of(int(number)))


@route("POST", r"/issues/(\d+)/comments")
def add_comment(world, request, number):
    require(0 < len(request["body"]) <= 65_536)
    if world.pulls[int(number)].get("locked"):
        raise Status(403, "Unable to create comment because issue is locked.")
    return world.comment(int(number), request["body"], BOT)


@route("GET", r"/issues/comments/(\d+)")
def one_comment(world, request, identity):
    return found(world.comments, identity)


@route("PATCH", r"/issues/comments/(\d+)")
def edit_comment(world, request, identity):
    require(0 < len(request["body"]) <= 65_536)
    comment = found(world.comments, identity)
    comment.update(body=request["body"], updated_at=world.stamp())
    world.pulls[comment["pull"]]["updated_at"] = world.stamp()
    return comment


@route("DELETE", r"/issues/comments/(\d+)")
def delete_comment(world, request, identity):
    del world.comments[found(world.comments, identity)["id"]]


@route("GET", r"/issues/comments/(\d+)/reactions")
def reactions(world, request, identity):
    return Listing({"user": user(login)} for login in found(world.comments, identity)["thumbs"])


@route("POST", r"/issues/comments/(\d+)/reactions")
def react(world, request, identity):
    comment = found(world.comments, identity)
    require(request["content"] == "+1")
    comment["thumbs"] = sorted({*comment["thumbs"], BOT})
    comment["reactions"] = {"+1": len(comment["thumbs"])}
    return {"user": user(BOT)}


@route("GET", r"/issues/(\d+)/events")
def events(world, request, number):
    return Listing(found(world.events, number))


@route("GET", "/labels")
def labels(world, request):
    return Listing(world.labels.values())


@route("GET", "/labels/(.+)")
def label(world, request, name):
    for existing in world.labels.values():
        if existing["name"].lower() == name.lower():
            return existing
    raise Status(404, "Not Found")


@route("POST", "/labels")
def create_label(world, request):
    require(len(request["name"]) <= 50 and len(request["description"]) <= 100)
    require(request["name"] not in world.labels)
    return world.labels.setdefault(request["name"], dict(request))


@route("POST", r"/issues/(\d+)/labels")
def add_labels(world, request, number):
    for name in request["labels"]:
        require(len(name) <= 50)
        world.set_label(int(number), name, BOT)
    return world.pulls[int(number)]["labels"]


@route("DELETE", r"/issues/(\d+)/labels/(.+)")
def remove_label(world, request, number, name):
    if name not in world.labels_of(int(number)):
        raise Status(404, "Label does not exist")
    world.set_label(int(number), name, BOT, on=False)
    return world.pulls[int(number)]["labels"]


@route("GET", r"/commits/(\w+)/check-runs")
def checks(world, request, commit):
    latest = {c["name"]: c for c in world.checks.values() if c["head_sha"] == commit}
    return Listing((c for c in latest.values() if c["name"] == request["check_name"]), "check_runs")


@route("POST", "/check-runs")
def add_check(world, request):
    identity = next(world.ids)
    world.checks[identity] = _written({"id": identity, "conclusion": None}, request)
    return world.checks[identity]


@route("PATCH", r"/check-runs/(\d+)")
def edit_check(world, request, identity):
    return _written(found(world.checks, identity), request)


def _written(check, request):
    """A conclusion, once set, stays. Annotations are appended, and none can be taken back."""
    output = request["output"]
    require(len(output["summary"].encode()) <= 65_535 and len(output.get("annotations", [])) <= 50)
    notes = check.get("annotations", []) + output.get("annotations", [])
    check.update(request, annotations=notes, output=output | {"annotations_count": len(notes)})
    return check


@route("GET", r"/commits/(\w+)/statuses")
def statuses(world, request, commit):
    return Listing(each for each in reversed(world.statuses) if each["sha"] == commit)


@route("POST", r"/statuses/(\w+)")
def add_status(world, request, commit):
    require(len(request["description"]) <= 140)
    require(all(ord(character) < 2**16 for character in request["description"]))
    world.statuses.append(request | {"sha": commit, "created_at": world.stamp()})
    return world.statuses[-1]


@route("GET", r"/check-runs/(\d+)/annotations")
def annotations(world, request, identity):
    jobs = {job["id"]: job for jobs in world.jobs.values() for job in jobs}
    return Listing([{"message": found(jobs, identity)["annotation"]}])
