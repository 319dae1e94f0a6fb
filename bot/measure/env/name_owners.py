"""Refuses an environment in which a stranger's package has taken the place of a private one.

No order holds between pip's settings, uv's and a commit's, or between an index and `find-links`,
and a `build` can ignore them all. So this looks at what was installed, however it came.
"""

import json
import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import Distribution, distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bot.diff.pins.requirements import PINNED_INDEX, Line
from bot.measure.env import indexes
from bot.measure.env.indexes import DEFAULT_INDEX, EXTRA_INDEX, IndexLocked
from bot.measure.env.store import PYTHON
from bot.measure.env.user_indexes import INDEX_OPTIONS, NO_INDEX, UserIndexes, other_than_pypi
from bot.system.processes import end_of, run_logged
from bot.system.redaction import Redactor

WHEELS_ONLY = "--no-build"  # Building what a mirror holds could run a stranger's code.
Source = dict[str, str]  # an index or a list of links, as a table in uv's settings


def require_own_packages(folder: Path, lines: Sequence[Line], user: UserIndexes) -> None:
    """Checks what the commit asks for, and what its private packages ask for in turn."""
    lines = [ln for ln in lines if all(map(user.environ.get, indexes.VARIABLE.findall(ln.value)))]
    sites = list(map(str, folder.glob("venv/lib/*/site-packages")))
    installed: dict[str, Distribution] = {
        canonicalize_name(each.name): each
        for each in distributions(path=sites)
        if each.name and not each.read_text("direct_url.json")
    }
    pinned = {ln.name: [json.loads(ln.value)] for ln in lines if ln.option == PINNED_INDEX}
    asker, sources = _Asker(folder, lines, user), _sources(lines, user)
    listed = [each for each in sources if other_than_pypi([each["url"]])]
    # uv's own settings put its default index last, so that one yields to the others.
    last = user.of_uv["index-url"] if user.of_uv["extra-index-url"] else []

    @cache
    def private_and_mirrors() -> tuple[list[Source], list[Source]]:
        mirrors = [each for each in listed if asker.has(each, "pytest", "", WHEELS_ONLY)]
        private = [each for each in listed if each not in mirrors]
        are_several = len(sources) - len(private) > 1
        return private, [each for each in mirrors if are_several and each["url"] not in last]

    wanted = [(line.name, line.specifier) for line in lines if not line.option]
    while wanted:
        name, specifier = wanted.pop()
        package = installed.pop(name, None)
        if not package or name in indexes.PUBLIC or name.startswith("torch"):
            continue
        private, mirrors = (pinned[name], []) if name in pinned else private_and_mirrors()
        owners = [each for each in private if asker.has(each, name, specifier)]
        if any(asker.gave(each, package) for each in owners):
            needs = map(Requirement, package.requires or [])
            wanted += [(canonicalize_name(each.name), str(each.specifier)) for each in needs]
            continue
        for rival in owners or (m for m in mirrors if asker.has(m, name, specifier, WHEELS_ONLY)):
            if owners or not asker.gave(rival, package, WHEELS_ONLY):
                raise IndexLocked(
                    f"{name} {package.version} was installed and may be a stranger's, since "
                    f"{Redactor(user.environ)(rival['url'])} has another {name}. Pin the version "
                    "that you mean, and list its index as an extra one, before any other."
                )


def _sources(lines: Sequence[Line], user: UserIndexes) -> list[Source]:
    """PyTorch's index is left out, since it has old copies of common packages."""
    asked = [ln.value for ln in lines if ln.option in (DEFAULT_INDEX, EXTRA_INDEX)]
    found = {indexes.expanded(value, user.environ): "" for value in asked}
    found |= {url: o for o in INDEX_OPTIONS for url in user.of_uv[o] + user.of_pip[o]}
    sources: dict[str, Source] = {}
    for value, option in found.items():
        named = re.fullmatch(r"([\w.-]+)=(.+)", value)
        name, url = named.groups() if named else ("drpte", value)
        url = str(Path(url).absolute()) if "://" not in url and Path(url).exists() else url
        if re.match(r"/|\w+://", url) and url != NO_INDEX and "pytorch.org/" not in url:
            kind = "flat" if option == "find-links" else "simple"
            sources.setdefault(url.rstrip("/"), {"name": name, "url": url, "format": kind})
    return list(sources.values())


class _Asker:
    """Has uv ask one source at a time."""

    def __init__(self, folder: Path, lines: Sequence[Line], user: UserIndexes) -> None:
        self.command = [*user.uv(), "pip", "install", "--no-deps", "--python", folder / PYTHON]
        self.environ = indexes.uv_environ(lines, user)

    def has(self, source: Source, name: str, specifier: str, *flags: str) -> bool:
        with TemporaryDirectory() as site:
            return self._installs(source, name, specifier, Path(site), "--dry-run", *flags)

    def gave(self, source: Source, package: Distribution, *flags: str) -> bool:
        """A stranger can take the same version too, so the code must be the same."""
        with TemporaryDirectory() as site:
            version = f"=={package.version}"
            return self._installs(source, package.name, version, Path(site), *flags) and all(
                (ours := Path(str(package.locate_file(file.relative_to(site))))).is_file()
                and ours.read_bytes() == file.read_bytes()
                for file in Path(site).rglob("*.py")
                if not file.is_relative_to(f"{site}/bin")
            )

    def _installs(self, source: Source, name: str, specifier: str, site: Path, *flags: str) -> bool:
        pin = Line("", name, option=PINNED_INDEX, value=json.dumps(source))
        command = [*self.command, *flags, "--target", site, name + specifier]
        command += indexes.write_source_files([pin], site)
        error = run_logged(command, site, self.environ, site / "log")
        if error and not re.match(r"(?s)(?!.*\b401 Unauth).*No solution", end_of(site / "log")):
            raise IndexLocked(f"Cannot ask a package index whether it has {name} ({error}).")
        return not error
