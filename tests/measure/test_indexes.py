"""Where packages come from. uv installs tiny wheels from indexes on loopback."""

import base64
import os
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from bot.core.errors import InputError
from bot.core.run import Selection
from bot.core.settings import Settings
from bot.diff.pins.wanted import pins_of
from bot.measure.env import environments
from bot.measure.env.chooser import choose_targets
from bot.measure.env.indexes import can_take_cpu_torch, uv_environ
from bot.measure.env.user_indexes import PYPI, UserIndexes
from bot.system.host import Host
from bot.system.redaction import DECLARED
from tests.measure.sides import write_wheel
from tests.measure.test_moved_pins import BACKEND, PROJECT
from tests.scratch import Scratch

pytestmark = pytest.mark.suite

XNNPACK = Selection(("xnnpack",), ("operators",))
NO_SETTINGS = UserIndexes(
    Path(sys.executable), {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1"}
)
NEEDS = '[project]\nname = "app"\nversion = "1"\ndependencies = ["executorch", "ours"]\n'
INDEX = '[[tool.uv.index]]\nname = "team"\nurl = "PRIVATE"\n'
EXPLICIT = f'{INDEX}explicit = true\n[tool.uv.sources]\nours = {{index = "team"}}'


class Index(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        password = "Basic " + base64.b64encode(b"team:hunter2-9").decode()
        if self.path.startswith("/locked/") and self.headers["Authorization"] != password:
            return self.send_error(401)
        return super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def index(tmp_path):
    """A stranger has put a newer `ours` on the public index."""
    for name in ("executorch", "torch", "pytest", "ours"):
        write_wheel(tmp_path / "public" / name, name, "9.0")
    for folder, version in (("private", "1.0"), ("locked", "1.0"), ("another", "2.0")):
        write_wheel(tmp_path / folder / "ours", "ours", version)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Index, directory=tmp_path)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


def application(tmp_path, index, files):
    url = index.url
    files = {
        n: t.replace("PRIVATE", f"{url}/private").replace("URL", url) for n, t in files.items()
    }
    app = Scratch.application(tmp_path, files)
    app.environ = {n: v for n, v in app.environ.items() if not n.startswith(("UV_", "PIP_"))}
    app.environ |= {"UV_DEFAULT_INDEX": f"{url}/public", "PIP_CONFIG_FILE": os.devnull}
    return app


def install(app, revision="HEAD", **options):
    commit = app.repository.commit(revision)
    host = Host(app.root, app.home / "cache", app.environ, **options)
    with ExitStack() as stack:
        made = environments.Environments(host, XNNPACK, Path(sys.executable), stack)
        return made.with_packages(pins_of(commit).requirements, commit)


@pytest.mark.parametrize(
    "files",
    [
        {
            "requirements.txt": "--extra-index-url PRIVATE\n"
            "--extra-index-url URL/another\ntorch\nours"
        },
        {
            "requirements.txt": "-i PRIVATE\n-f URL/public/torch/\n-f URL/public/pytest/\n"
            "-f URL/public/executorch/\ntorch\nours"
        },
        {"requirements.txt": "torch\nours", "uv.toml": 'extra-index-url = ["PRIVATE"]'},
        {"pyproject.toml": NEEDS + INDEX},
        {"pyproject.toml": NEEDS + EXPLICIT},
        {"requirements.txt": "torch\nours", "pyproject.toml": EXPLICIT},
        {"requirements/ci.txt": "torch\nours", "pyproject.toml": EXPLICIT},
        {"requirements.txt": "--trusted-host 127.0.0.1 --extra-index-url PRIVATE\ntorch\nours"},
        {"pyproject.toml": NEEDS + '[[tool.poetry.source]]\nname = "team"\nurl = "PRIVATE"'},
        {
            "pyproject.toml": NEEDS + "[tool.uv.sources]\n"
            'ours = {url = "PRIVATE/ours/ours-1.0-py3-none-any.whl"}'
        },
        {
            "requirements.txt": "torch\n-e .",
            "pyproject.toml": NEEDS.replace('"executorch", ', "") + INDEX,
        },
    ],
)
def test_a_private_name_is_not_looked_up_in_public(tmp_path, index, files):
    assert install(application(tmp_path, index, files)).versions["ours"] == "1.0"
    assert not [path for path in index.asked if path.startswith("/public/ours")]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "torch\nours\n-e libs/ours"},
        {
            "pyproject.toml": NEEDS
            + '[tool.uv.sources]\nours = {path = "libs/ours", editable = true}'
        },
        {"pyproject.toml": NEEDS + "[tool.uv.sources]\nours = {workspace = true}"},
    ],
)
def test_a_folder_is_installed_and_each_side_imports_its_own_copy(tmp_path, index, files):
    project = f'{PROJECT}\n[project]\nname = "ours"\nversion = "1.0"'
    folder = {"libs/ours/pyproject.toml": project, "libs/ours/backend.py": BACKEND}
    app = application(tmp_path, index, files | folder)
    write_wheel(app.root / "libs/ours", "ours", "1.0", module="team_models")
    made = install(app, app.commit(parent=None))
    assert made.versions["ours"] == "1.0"
    assert not [path for path in index.asked if "ours" in path]
    assert made.own_modules(app.repository.commit("HEAD")) == ["team_models"]
    edited = app.commit({"libs/ours/team_models/__init__.py": "a = 1"}, parent=None)
    assert install(app, edited).python == made.python


@pytest.mark.parametrize(
    "pyproject",
    [NEEDS.replace('"app"', '"ours"'), NEEDS + '[tool.uv.sources]\nours = {path = "../elsewhere"}'],
)
def test_a_package_that_cannot_be_installed_from_here_is_left_out(tmp_path, index, pyproject):
    assert (
        "ours" not in install(application(tmp_path, index, {"pyproject.toml": pyproject})).versions
    )
    assert not [path for path in index.asked if "ours" in path]


def test_an_index_takes_its_password_from_a_variable_or_says_that_it_lacks_it(tmp_path, index):
    url = index.url.replace("://", "://team:${INDEX_PASSWORD}@")
    app = application(
        tmp_path, index, {"requirements.txt": f"--extra-index-url {url}/locked\ntorch\nours"}
    )
    with pytest.raises(InputError, match="needs the variable INDEX_PASSWORD"):
        install(app)
    app.environ["INDEX_PASSWORD"] = "expired-password"
    with pytest.raises(InputError, match="Cannot install") as refusal:
        install(app)
    assert "expired-password" not in str(refusal.value)
    app.environ["INDEX_PASSWORD"] = "hunter2-9"
    assert install(app).versions["ours"] == "1.0"
    assert not [path for path in index.asked if path.startswith("/public/ours")]


@pytest.mark.parametrize(
    ("text", "flow", "is_cpu", "backend"),
    [
        ("torch==2.14.1", "xnnpack", True, None),
        ("torch==2.14.1+cpu", "xnnpack", True, None),
        ("torch\n--extra-index-url https://example.invalid/simple", "xnnpack", True, None),
        ("torch", "cuda", False, None),
        ("torch==2.14.1+cu130", "xnnpack", False, None),
        ("torch @ https://example.invalid/torch-2.0-py3-none-any.whl", "xnnpack", False, None),
        ("torch\n-i https://example.invalid/simple", "xnnpack", False, None),
        (
            "torch\n--extra-index-url https://download.pytorch.org/whl/cu130",
            "xnnpack",
            False,
            "cu130",
        ),
    ],
)
def test_which_torch_is_asked_for(tmp_path, text, flow, is_cpu, backend):
    commit = Scratch.application(tmp_path, {"requirements.txt": text}).repository.commit("main")
    lines = pins_of(commit).requirements
    assert can_take_cpu_torch(lines, Selection((flow,)), NO_SETTINGS) == is_cpu
    assert uv_environ(lines, NO_SETTINGS).get("UV_TORCH_BACKEND") == backend


def test_a_job_asks_for_the_cpu_build_and_falls_back_when_it_cannot_be_had(tmp_path, index, caplog):
    """The proxy is the test's own server, which refuses to connect to PyTorch's index."""
    app = application(tmp_path, index, {"requirements.txt": "torch"})
    app.environ = {n: v for n, v in app.environ.items() if "proxy" not in n.lower()}
    app.environ["UV_INDEX"] = app.environ.pop("UV_DEFAULT_INDEX")
    app.environ |= {"HTTPS_PROXY": index.url, "UV_HTTP_RETRIES": "0"}
    assert install(app, may_install=True).versions["torch"] == "9.0"
    assert "/whl/cpu/torch" in caplog.text


@pytest.mark.parametrize("variable", ["PIP_EXTRA_INDEX_URL", "PIP_INDEX_URL"])
def test_an_index_in_a_variable_of_pip_is_followed(tmp_path, index, variable):
    app = application(tmp_path, index, {"requirements.txt": "torch\nours"})
    app.environ[variable] = f"{index.url}/private"
    assert install(app).versions["ours"] == "1.0"
    assert not [path for path in index.asked if path.startswith("/public/ours")]


def test_pips_index_is_the_default_if_uv_has_none():
    user = replace(NO_SETTINGS, environ=NO_SETTINGS.environ | {"PIP_INDEX_URL": "a"})
    assert uv_environ((), user)["UV_INDEX_URL"] == "a"


@pytest.mark.parametrize("where", ["requirements", "variables", "both"])
def test_pypi_is_asked_last_even_as_an_extra_index(tmp_path, where):
    """Nothing is installed here, since that would reach the real PyPI."""
    text, environ = f"torch\n-i https://private.invalid\n--extra-index-url {PYPI}/", {}
    names = ["UV_INDEX", "UV_DEFAULT_INDEX"]
    if where == "both":
        text, environ = (
            f"torch\n--extra-index-url {PYPI}",
            {"PIP_INDEX_URL": "https://private.invalid"},
        )
    if where == "variables":
        text, names = "torch", ["UV_EXTRA_INDEX_URL", "UV_INDEX_URL"]
        environ = {"PIP_INDEX_URL": "https://private.invalid", "PIP_EXTRA_INDEX_URL": PYPI}
    commit = Scratch.application(tmp_path, {"requirements.txt": text}).repository.commit("main")
    user = replace(NO_SETTINGS, environ=NO_SETTINGS.environ | environ)
    variables = uv_environ(pins_of(commit).requirements, user)
    assert [variables[name] for name in names] == ["https://private.invalid", PYPI]


@pytest.mark.parametrize(
    ("secret", "files"),
    [
        ("UV_INDEX_TEAM_PASSWORD", {"pyproject.toml": NEEDS + INDEX}),
        ("UV_INDEX_TEAM_PASSWORD", {"pyproject.toml": NEEDS + EXPLICIT}),
        ("UV_EXTRA_INDEX_URL", {"pyproject.toml": NEEDS}),
        ("PIP_INDEX_URL", {"pyproject.toml": NEEDS}),
        ("ADDRESS", {"requirements.txt": "--extra-index-url ${ADDRESS}\ntorch\nours"}),
    ],
)
def test_nothing_is_looked_up_when_an_indexs_secret_was_withheld(tmp_path, index, secret, files):
    app = application(tmp_path, index, files)
    app.environ[DECLARED] = secret
    with pytest.raises(InputError, match=f"secret {secret}, which this job did not get"):
        install(app)
    assert not index.asked


def test_other_withheld_secrets_stop_no_install(tmp_path, index):
    app = application(tmp_path, index, {"pyproject.toml": NEEDS + INDEX})
    app.environ[DECLARED] = "HF_TOKEN UV_INDEX_OTHER_PASSWORD"
    assert install(app).versions["ours"] == "1.0"


def test_a_committed_password_is_neither_recorded_nor_in_an_error(tmp_path, index):
    url = index.url.replace("://", "://team:hunter2-9@")
    needs = NEEDS.replace('"ours"', f'"ours @ {url}/locked/ours-3.0-py3-none-any.whl"')
    files = {"pyproject.toml": f'{needs}[tool.uv.pip]\nextra-index-url = ["{url}/locked"]'}
    app = application(tmp_path, index, files)
    recorded = repr(pins_of(app.repository.commit("HEAD")).recorded({}))
    with pytest.raises(InputError, match="Cannot install") as refusal:
        install(app)
    assert "/locked" in recorded and "hunter2" not in recorded + str(refusal.value)


@pytest.mark.parametrize(("pin", "cure"), [("9.0", "`drpte: skip`"), ("7.6", "on the base first")])
def test_a_pin_that_cannot_be_installed_is_said_to_be_the_bases(tmp_path, index, pin, cure):
    app = application(tmp_path, index, {"requirements.txt": "executorch==7.6"})
    base = app.repository.commit("HEAD")
    head = app.commit({"requirements.txt": f"executorch=={pin}\n"}, parent=None)
    sides, python = [base, app.repository.commit(head)], Path(sys.executable)
    host = Host(app.root, app.home / "cache", app.environ)
    with ExitStack() as stack, pytest.raises(InputError, match=f"The base's pins .*{cure}"):
        made = environments.Environments(host, XNNPACK, python, stack)
        choose_targets(sides, Settings(), made)
