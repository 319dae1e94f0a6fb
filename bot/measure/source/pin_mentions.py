"""Spots pins in files that no installer can read for us, such as scripts and workflows."""

import re
from collections.abc import Iterator
from contextlib import suppress

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from bot.measure.source.requirements import Line, lines_in

OTHER_MANIFEST = re.compile(
    r"(^|/)(setup\.(py|cfg)|environment\.ya?ml|Pipfile|pixi\.toml|Makefile|Dockerfile[\w.-]*"
    r"|requirements[\w.-]*\.in|torch_pin\.py|install_\w+\.py)$|\.sh$|^\.github/workflows/"
)
# A file that holds nothing but a version or a commit.
VERSION_FILE = re.compile(r"pins/(?:py)?(\w*torch)\.txt$|(?:^|/)\.?(\w*torch)[_-]version(\.txt)?$")
VERSIONS = r"(\d[\w.+*]*(?:\s*,\s*[=<>~!]+\s*\d[\w.*]*)*)"
REQUIREMENT = re.compile(rf"\b([a-z][\w-]*)(?:\[[\w,-]*\])?\s*([=<>~!]=|[<>])\s*{VERSIONS}", re.I)
# As in `TORCH_VERSION = "2.1"`, `pytorch:2.1` or `torch = {version = "^2.1"}`.
TORCH_SETTING = re.compile(
    rf"""\b(?:py)?((?:execu)?torch[a-z]*)(?:[_-](?:nightly[_-])?version)?["']?\s*(?:[:?]?=|:)\s*
    (?:\{{.*?version\W*?[=:]\s*)?["'v]*((?<=["'])[=<>~^]+)?\s*{VERSIONS}""",
    re.VERBOSE | re.IGNORECASE,
)
LOCATION = re.compile(
    r"[^\s\"']*torch[^\s\"'/]*\.whl|git\+\S*/(?:[\w-]*torch[\w-]*|ao)(?![\w/-])[^\s\"']*"
    r"|\w*torch_(?:ref|commit|tag)\W+\w[\w./-]*|\w*torch\w*==\$\S+",
    re.IGNORECASE,
)


def mentions(path: str, text: str) -> Iterator[Line]:
    code = "\n".join(lines_in(text))
    if named := VERSION_FILE.search(path):
        name = named[1] or named[2]
        yield Line(f"{name} {code}", name, is_direct=True)
        return
    for written, operator, versions in REQUIREMENT.findall(code) + TORCH_SETTING.findall(code):
        name, specifier = canonicalize_name(written), (operator or "==") + versions
        with suppress(InvalidSpecifier):
            specifier = str(SpecifierSet(specifier))
        yield Line(name + specifier, name, specifier)
    for location in LOCATION.findall(code):
        yield Line(location, is_direct=True)
