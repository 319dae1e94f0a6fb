"""The user's own uv.toml and pip.conf, with real uv and pip, and indexes on loopback."""

import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

from bot.core.errors import InputError
from tests.measure.sides import targets, write_wheel
from tests.measure.test_indexes import application, index  # noqa: F401

pytestmark = pytest.mark.suite

NAMES = "executorch torch pytest ours"
FOR_UV = '[[index]]\nurl = "URL/private"'
FOR_PIP = "[global]\nextra-index-url = URL/private"
# Where each file is under the user's home, with the variable that names it.
PLACES = {
    "config/uv/uv.toml": "",
    "system/uv/uv.toml": "",
    "chosen/uv.toml": "UV_CONFIG_FILE",
    "config/pip/pip.conf": "",
    "system/pip/pip.conf": "",
    "chosen/pip.conf": "PIP_CONFIG_FILE",
    "venv/pip.conf": "",
}


@pytest.fixture
def app(tmp_path, index):  # noqa: F811
    """Both tools take the test's public index for PyPI."""
    app = application(tmp_path, index, {"requirements.txt": NAMES.replace(" ", "\n")})
    del app.environ["PIP_CONFIG_FILE"]
    app.index, app.python = index, tmp_path / "venv/bin/python"
    app.environ |= {
        "PIP_INDEX_URL": f"{index.url}/public",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "HOME": str(tmp_path),
        "XDG_CONFIG_HOME": str(tmp_path / "config"),
        "XDG_CONFIG_DIRS": str(tmp_path / "system"),
        "PATH": f"{Path(sys.executable).parent}:{app.environ['PATH']}",
    }
    venv.create(tmp_path / "venv", symlinks=True)
    return app


def configure(app, place, text=""):
    file = app.home / place
    file.parent.mkdir(parents=True, exist_ok=True)
    text = text or (FOR_UV if place.endswith(".toml") else FOR_PIP)
    file.write_text(text.replace("URL", app.index.url))
    if variable := PLACES[place]:
        app.environ[variable] = str(file)


def versions(app, build=""):
    write_wheel(app.home / "public/torchvision", "torchvision", "9.0")
    (target,) = targets(app, "main", build=build, python=app.python)
    assert not target.build_error
    return target.install.versions


def installed_by_uv(app):
    write_wheel(app.home / "public/torchvision", "torchvision", "9.0")
    head = app.commit(append={"requirements.txt": "\ntorchvision"})
    return targets(app, "main", head, python=app.python)[0].install.versions


def asked_in_public(app):
    return [path for path in app.index.asked if path.startswith("/public/ours")]


@pytest.mark.parametrize("place", PLACES)
def test_a_private_name_comes_from_the_users_index(app, place):
    configure(app, place)
    assert installed_by_uv(app)["ours"] == "1.0"
    assert not asked_in_public(app)


@pytest.mark.parametrize(
    ("place", "installer"),
    [
        ("config/uv/uv.toml", "pip"),
        ("chosen/uv.toml", "uv pip"),
        ("config/pip/pip.conf", "uv pip"),
    ],
)
def test_a_build_follows_the_settings_of_either_tool(app, place, installer):
    configure(app, place)
    assert versions(app, f"{installer} install {NAMES}")["ours"] == "1.0"
    assert not asked_in_public(app)


def test_a_build_follows_the_pip_conf_of_the_active_environment(app):
    configure(app, "venv/pip.conf", "[install]\nindex-url = URL/private")
    del app.environ["PIP_INDEX_URL"]
    build = f"pip install ours; pip install -i {app.index.url}/public executorch torch pytest"
    app.environ["HTTPS_PROXY"] = app.index.url  # If the file is ignored, PyPI stays out of reach.
    assert versions(app, build)["ours"] == "1.0"


def test_what_was_installed_before_the_index_was_set_is_not_used(app):
    assert installed_by_uv(app)["ours"] == "9.0"
    configure(app, "config/pip/pip.conf")
    assert installed_by_uv(app)["ours"] == "1.0"


def test_only_public_names_are_looked_for_beyond_the_first_index_that_has_them(app):
    configure(app, "config/pip/pip.conf")
    write_wheel(app.home / "private/torch", "torch", "8.0")
    app.git("checkout", "-q", "main")
    app.commit({"requirements.txt": "torch==9.0\nours"}, parent=None)
    assert {("torch", "9.0"), ("ours", "1.0")} <= installed_by_uv(app).items()
    app.git("checkout", "-q", "main")
    app.commit({"requirements.txt": "torch\nours==9.0"}, parent=None)
    with pytest.raises(InputError, match="cannot be installed"):
        installed_by_uv(app)
    assert not asked_in_public(app)


def test_no_index_means_none(app):
    folders = " ".join(
        str(app.home / "public" / name) for name in ("executorch", "torch", "pytest", "torchvision")
    )
    configure(
        app,
        "config/pip/pip.conf",
        f"[global]\nno-index = yes\nfind-links = {folders} URL/private/ours/",
    )
    del app.environ["UV_DEFAULT_INDEX"]
    app.environ["HTTPS_PROXY"] = app.index.url  # If the file is ignored, PyPI stays out of reach.
    assert installed_by_uv(app)["ours"] == "1.0"
    assert not asked_in_public(app)


@pytest.mark.parametrize("place", ["config/uv/uv.toml", "config/pip/pip.conf"])
def test_a_file_that_cannot_be_read_stops_the_install(app, place):
    configure(app, place, "[[index")
    with pytest.raises(InputError, match=place):
        installed_by_uv(app)
    assert not app.index.asked


def test_pip_in_a_build_still_reaches_a_default_index_that_has_a_password(app):
    configure(app, "config/uv/uv.toml")
    for name in ("executorch", "torch", "pytest", "common"):
        write_wheel(app.home / "locked" / name, name, "8.0")
    app.environ["PIP_INDEX_URL"] = app.index.url.replace("://", "://team:hunter2-9@") + "/locked"
    assert versions(app, f"pip install {NAMES} common")["common"] == "8.0"
    assert "/locked/ours/" not in app.index.asked


def test_pip_in_a_build_gets_the_login_that_uv_has_in_variables(app):
    configure(app, "config/uv/uv.toml", '[[index]]\nname = "our-team"\nurl = "URL/locked"')
    app.environ |= {"UV_INDEX_OUR_TEAM_USERNAME": "team", "UV_INDEX_OUR_TEAM_PASSWORD": "hunter2-9"}
    assert versions(app, f"pip install {NAMES}")["ours"] == "1.0"
    assert not asked_in_public(app)


UV_TOML, PIP_CONF = "config/uv/uv.toml", "config/pip/pip.conf"
BY_PIP = "pip install -r requirements.txt"
PIP_DEFAULT = "[global]\nindex-url = URL/private"
MIRROR_FIRST = {UV_TOML: '[[index]]\nurl = "URL/public"', PIP_CONF: PIP_DEFAULT}


def ask_for(app, option, names=NAMES):
    text = "\n".join([option.replace("URL", app.index.url), *names.split()])
    app.git("checkout", "-q", "main")
    app.commit({"requirements.txt": text}, parent=None)


@pytest.mark.parametrize(
    ("files", "option", "build"),
    [
        ({UV_TOML: FOR_UV}, "--index-url URL/public", BY_PIP),
        ({PIP_CONF: FOR_PIP}, "", BY_PIP),
        (MIRROR_FIRST, "", ""),
        ({PIP_CONF: "[global]\nfind-links = URL/private/ours/"}, "", ""),
        ({UV_TOML: 'find-links = ["URL/private/ours/"]'}, "", ""),
        ({UV_TOML: FOR_UV}, "--extra-index-url URL/public", ""),
        ({PIP_CONF: PIP_DEFAULT}, "--index-url URL/public", ""),
    ],
)
def test_a_strangers_package_is_refused_however_it_came(app, files, option, build):
    for place, text in files.items():
        configure(app, place, text)
    if PIP_DEFAULT in files.values():
        del app.environ["PIP_INDEX_URL"], app.environ["UV_DEFAULT_INDEX"]
    ask_for(app, option)
    for _ in range(2):  # What was refused is not kept for the next run.
        with pytest.raises(InputError, match=r"ours 9\.0 .*/private"):
            versions(app, build) if build else installed_by_uv(app)


def test_two_mirrors_must_agree_on_a_name(app):
    for place, text in MIRROR_FIRST.items():
        configure(app, place, text)
    del app.environ["PIP_INDEX_URL"], app.environ["UV_DEFAULT_INDEX"]
    write_wheel(app.home / "private/pytest", "pytest", "9.0")
    with pytest.raises(InputError, match=r"ours 9\.0 .*/private"):
        installed_by_uv(app)
    write_wheel(app.home / "private/ours", "ours", "9.0")
    assert installed_by_uv(app)["ours"] == "9.0"


def test_a_strangers_package_is_refused_even_with_the_same_version(app):
    configure(app, UV_TOML)
    write_wheel(app.home / "public/ours", "ours", "1.0")
    (wheel,) = (app.home / "private/ours").glob("*.whl")
    with ZipFile(wheel, "a") as archive:
        archive.writestr("ours/model.py", "")
    ask_for(app, "--index-url URL/public", f"{NAMES}==1.0")
    with pytest.raises(InputError, match=r"ours 1\.0 .*/private"):
        versions(app, BY_PIP)


def test_a_wheel_that_the_requirement_rules_out_is_no_rival(app):
    configure(app, PIP_CONF, f"[global]\nfind-links = {app.home}/private/ours")
    ask_for(app, "", f"{NAMES}>1")
    assert installed_by_uv(app)["ours"] == "9.0"
