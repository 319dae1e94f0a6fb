"""Serves the stand-in GitHub on loopback: its API, artifact downloads, and git."""

import base64
import json
import os
import re
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.github.standin import actions_routes  # noqa: F401 - it adds to ROUTES
from tests.github.standin.routes import ROUTES, Listing, Status
from tests.github.standin.world import BOT, NAME, World

WRITE_TOKEN, READ_TOKEN = "write-token", "read-token"
HOURLY_QUOTA, CREATIONS_PER_MINUTE = 1000, 80
# The permission that a request takes, by its path.
SCOPES = {"statuses": "/statuses", "checks": "/check-runs", "pull-requests": "/comments"}


@dataclass(frozen=True)
class Request:
    verb: str
    path: str
    query: dict
    body: object


class StandIn(World):
    """`before` and `after` are hooks around each API request, through which a test adds faults."""

    def __init__(self, folder):
        super().__init__(folder)
        self.folder = folder
        self.requests, self.creations = [], []
        self.remaining, self.reset = HOURLY_QUOTA, self.now + timedelta(hours=1)
        self.before = self.after = lambda request: None
        self.git_credentials = []
        self.denied = set()  # the permissions that the write token lacks
        self.unread = {"statuses"}  # those of them that it may not even read
        self.is_private = False  # whether git and Git LFS ask for a token
        self.large_files = {}  # by digest
        self.serves_ranges, self.blob_bytes, self.blob_seconds = True, 0, 0
        self.documents = {}  # by path: the answers about the repository's set-up
        self.lock = threading.Lock()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.hub = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.005], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    def api(self, request, token):
        self.requests.append(request)
        self.wait(0.1)
        self._admit(request, token)
        self.before(request)
        if request.path in self.documents:
            if isinstance(document := self.documents[request.path], Status):
                raise document
            return document, {}
        path = request.path.removeprefix(f"/repos/{NAME}")
        for verb, pattern, function in ROUTES:
            if verb == request.verb and (match := pattern.fullmatch(path)):
                answer = function(
                    self, request.body or request.query, *map(unquote, match.groups())
                )
                self.after(request)
                return self._page(answer, request) if isinstance(answer, Listing) else (answer, {})
        raise Status(404, "Not Found")

    def _admit(self, request, token):
        if token not in (WRITE_TOKEN, READ_TOKEN):
            raise Status(401, "Bad credentials")
        if self.now >= self.reset:
            self.remaining, self.reset = HOURLY_QUOTA, self.now + timedelta(hours=1)
        if not self.remaining:
            raise Status(403, "API rate limit exceeded for installation")
        self.remaining -= 1
        if request.verb != "GET" and token == READ_TOKEN:
            raise Status(403, "Resource not accessible by integration")
        for scope in self.denied:
            if SCOPES[scope] in request.path and (request.verb != "GET" or scope in self.unread):
                raise Status(403, "Resource not accessible by integration")
        if request.verb == "POST":
            recent = [time for time in self.creations if time > self.now - timedelta(minutes=1)]
            if len(recent) >= CREATIONS_PER_MINUTE:
                raise Status(403, "You have exceeded a secondary rate limit", {"Retry-After": 60})
            self.creations = [*recent, self.now]

    def _page(self, listing, request):
        size = min(100, int(request.query.get("per_page", 30)))
        page = int(request.query.get("page", 1))
        items = listing[(page - 1) * size : page * size]
        link = f'<{self.url}{request.path}?page={page + 1}>; rel="next"'
        headers = {"Link": link} if page * size < len(listing) else {}
        return ({listing.key: items} if listing.key else items), headers


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        hub, url = self.server.hub, urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path.startswith("/example/"):
            return self.serve_git(hub, url, content)
        if url.path.startswith("/blobs/"):
            return self.serve_blob(hub, url)
        if url.path.startswith("/runtime/"):
            return self.serve_runtime(hub, *url.path.split("/")[2:], content)
        request = Request(
            self.command, url.path, dict(parse_qsl(url.query)), json.loads(content or "null")
        )
        try:
            with hub.lock:
                answer, headers = hub.api(request, self.headers["Authorization"].split()[-1])
            code = 204 if answer is None else 201 if self.command == "POST" else 200
        except Status as status:
            code, answer, headers = status.code, {"message": status.message}, status.headers
        if not code:  # Never answers, so that the client times out.
            self.close_connection = True
            return self.rfile.read(1)
        headers |= {
            "Content-Type": "application/json",
            "X-RateLimit-Limit": HOURLY_QUOTA,
            "X-RateLimit-Remaining": hub.remaining,
            "X-RateLimit-Reset": int(hub.reset.timestamp()),
        }
        return self.answer(code, b"" if answer is None else json.dumps(answer).encode(), headers)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def serve_blob(self, hub, url):
        """As Azure's store, which knows no range that counts from the end."""
        if "Authorization" in self.headers:
            return self.answer(400, b"The token must not come to this host")
        if hub.now.timestamp() > float(dict(parse_qsl(url.query))["until"]):
            return self.answer(403, b"The signature has expired")
        hub.wait(hub.blob_seconds)
        content = hub.artifacts[int(url.path.split("/")[2])]["content"]
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked or not hub.serves_ranges:
            hub.blob_bytes += len(content)
            return self.answer(200, content)
        first, last = int(asked[1]), min(int(asked[2]), len(content) - 1)
        if first > last:
            return self.answer(416, b"")
        hub.blob_bytes += last + 1 - first
        headers = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        return self.answer(206, content[first : last + 1], headers)

    def serve_large_files(self, hub, url, content):
        if self.command == "GET":
            return self.answer(200, hub.large_files[url.path.rpartition("/")[2]])
        objects = json.loads(content)["objects"]
        for each in objects:
            if each["oid"] in hub.large_files:
                href = f"{hub.url}/{NAME}.git/info/lfs/objects/{each['oid']}"
                each["actions"] = {"download": {"href": href}}
            else:
                each["error"] = {"code": 404, "message": "Object does not exist"}
        headers = {"Content-Type": "application/vnd.git-lfs+json"}
        return self.answer(200, json.dumps({"objects": objects}).encode(), headers)

    def serve_runtime(self, hub, run, name, content):
        """What the stand-ins for upload-artifact and download-artifact talk to."""
        if self.command == "POST":
            hub.upload(hub.runs[int(run)], name, content)
            return self.answer(201, b"")
        found = [a for a in hub.artifacts.values() if (a["run"], a["name"]) == (int(run), name)]
        return self.answer(200, found[-1]["content"]) if found else self.answer(404, b"")

    def serve_git(self, hub, url, content):
        hub.git_credentials.append(self.headers.get("Authorization"))
        if hub.is_private and "Authorization" not in self.headers:
            return self.answer(401, b"")
        if "/info/lfs/" in url.path:
            return self.serve_large_files(hub, url, content)
        secret = base64.b64decode(self.headers.get("Authorization", " ").rpartition(" ")[2])
        may_push = secret.endswith(f":{WRITE_TOKEN}".encode())
        environ = {
            "REMOTE_USER": BOT if may_push else "",
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(hub.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
        }
        done = subprocess.run(
            ["git", "http-backend"], input=content, env=environ, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200")[:3]), body, headers)

    def answer(self, code, body, headers=None):
        self.send_response_only(code)
        date = format_datetime(self.server.hub.now, usegmt=True)
        for name, value in {"Date": date, "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)
