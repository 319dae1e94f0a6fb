"""Asks uv and pip which indexes the user has given them, in their files or variables."""

import ast
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from bot.core.errors import InputError
from bot.system.redaction import Redactor, without_passwords

PYPI = "https://pypi.org/simple"
NO_INDEX = "file:///no-index"  # As the default index, this one has no packages.
INDEX_OPTIONS = ("index-url", "extra-index-url", "find-links")
NAMED_INDEX = re.compile(r'IndexName\(\s*"([^"]+)".*?given: Some\(\s*"([^"]+)"', re.DOTALL)
# The values of each option, under the name that pip has for it.
Options = defaultdict[str, list[str]]


@dataclass
class UserIndexes:
    python: Path  # Its environment can have a pip.conf of its own.
    environ: Mapping[str, str]
    project: Path = Path("/")  # uv looks here for a project's settings, and by default finds none.

    def __post_init__(self) -> None:
        if file := self.environ.get("UV_CONFIG_FILE"):  # uv will start in another folder.
            self.environ = {**self.environ, "UV_CONFIG_FILE": str(Path(file).absolute())}

    @cached_property
    def uv_program(self) -> str | None:
        folders = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent)]
        return shutil.which("uv", path=":".join([*folders, self.environ.get("PATH", "")]))

    def uv(self) -> list[str | Path]:
        if not self.uv_program:
            raise InputError(
                "Each side needs its own environment, which takes uv: `pip install uv`."
            )
        return [self.uv_program, "--project", self.project]

    def resolve(self, line: str, environ: Mapping[str, str], *flags: str) -> str:
        """Returns what uv chooses for a requirement, as a requirements file."""
        flags += ("--no-header", "--no-deps", "-")
        return _output(
            [*self.uv(), "pip", "compile", "--python", self.python, *flags], environ, line
        )

    @cached_property
    def of_uv(self) -> Options:
        options: Options = defaultdict(list)
        if self.uv_program:
            flags = ("--no-cache", "--emit-index-url", "--emit-find-links")
            listing, logins = self.resolve("", self.environ, *flags), self._logins()
            for name, _, value in (line[2:].partition(" ") for line in listing.splitlines()):
                options[name].append(value.replace("://", f"://{logins.get(value, '')}", 1))
            options["index-url"] = other_than_pypi(options["index-url"] or [NO_INDEX])
        return options

    def _logins(self) -> dict[str, str]:
        """uv finds a login by its index's name, but pip needs it in the address."""
        logins = {}
        settings = self.resolve("", self.environ, "--no-cache", "--show-settings")
        for name, url in NAMED_INDEX.findall(settings):
            prefix = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
            login = [self.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD")]
            if any(login):
                logins[url] = ":".join(quote(part, safe="") for part in login) + "@"
        return logins

    @cached_property
    def of_pip(self) -> Options:
        command: list[str | Path] = [sys.executable, "-m", "pip", "--python", self.python]
        listing = _output([*command, "config", "list"], {**self.environ, "PIP_QUIET": "0"})
        settings = dict(line.partition("=")[::2] for line in listing.splitlines())
        options: Options = defaultdict(list)
        for section in ("global.", "install.", ":env:."):  # The later ones win.
            for key, value in settings.items():
                if key.startswith(section) and (values := ast.literal_eval(value).split()):
                    options[key.removeprefix(section)] = values
        if "".join(options["no-index"]).lower() in ("1", "y", "yes", "t", "true", "on"):
            options |= {"index-url": [NO_INDEX], "extra-index-url": []}
        options["index-url"] = other_than_pypi(options["index-url"])
        return options

    @property
    def flags_for_public_names(self) -> list[str]:
        """pip merges indexes, so an extra one may hold only a few versions of common packages."""
        return ["--index-strategy=unsafe-first-match"] if self.of_pip["extra-index-url"] else []

    def identity(self) -> str:
        """A cache's key holds this, since another Python or index gets other packages."""
        addresses = [tool[name] for tool in (self.of_uv, self.of_pip) for name in INDEX_OPTIONS]
        return without_passwords(f"{self.python.resolve()} {addresses}")


def other_than_pypi(indexes: Sequence[str]) -> list[str]:
    return [each for each in indexes if not each.rstrip("/").endswith(PYPI)]


def _output(command: Sequence[str | Path], environ: Mapping[str, str], given: str = "") -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True, env=environ)
    if done.returncode:
        said = " ".join(Redactor(environ)(done.stderr + done.stdout).split())
        raise InputError(f"Cannot ask uv or pip about the package indexes: {said[:300]}")
    return done.stdout
