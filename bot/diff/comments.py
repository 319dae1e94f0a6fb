"""Reduces a build input to what a build can see, so that comments and formatting do not count.

Whenever a file holds something that these rules could misread, every byte of it counts. A
highlighter's lexer would be too slow for a whole repository, and takes `#if 0` for a comment.
"""

import json
import re
import shlex
from collections.abc import Callable
from typing import Any

import msgspec
import yaml

from bot.diff.python import Outline

C_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\\\n|\n|[ \t]+
    |(?:u8|[uUL])?R"(?P<fence>[^\s()\\]*)\(.*?\)(?P=fence)"\w*
    |\.?\d(?:[eEpP][+-]|'\w|[\w.])*
    |(?:include|import|include_next|__has_include)[ \t(]*<[^>\n]*>
    |\w*"(?:\\.|[^"\\\n])*"\w*|\w*'(?:\\.|[^'\\\n])*'\w*|\w+
    |<<<|>>>|<=>|->\*?|\.\.\.|\.\*|::|\+\+|--|&&|\|\||\#\#|(?:<<|>>|[-+*/%&|^<>=!])=?|.""",
    re.VERBOSE | re.DOTALL,
)
# A template's placeholder, a trigraph, a digraph, or a line break that is escaped inside a token.
C_HAZARD = re.compile(r"\$[{\w]|\?\?/|%:|\\[ \t]+\n|\\\n(?<=\S\\\n)\S")
CMAKE_TOKEN = re.compile(
    r"""\#?\[(?P<fence>=*)\[.*?\](?P=fence)\]|\#[^\n]*|[()\n]
    |(?:"(?:\\.|[^"\\])*"|\\.|[^\s()\#"\\])+\#?|\S""",
    re.VERBOSE | re.DOTALL,
)
CHECKERS = {
    *("bandit", "black", "codespell", "coverage", "docformatter", "flake8", "isort", "mypy"),
    *("pydocstyle", "pylint", "pyrefly", "pyright", "pytest", "ruff", "ty", "ufmt", "usort"),
}
PROJECT_BLURB = {"authors", "classifiers", "description", "keywords", "maintainers", "urls"}


def normalized(path: str, content: bytes) -> str | None:
    """The text without comments or formatting. None if every byte must count."""
    reduce = next((each for pattern, each in REDUCERS if re.search(pattern, path)), None)
    try:
        text = content.decode().replace("\r\n", "\n")
        # Tools disagree on whether a lone carriage return ends a comment.
        return reduce(text) if reduce and "\r" not in text else None
    except (ValueError, SyntaxError, RecursionError, yaml.YAMLError, msgspec.DecodeError):
        return None


def _c(text: str) -> str | None:
    if C_HAZARD.search(text):
        return None
    tokens: list[str] = []
    in_directive, starts_line = False, True
    for match in C_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            if in_directive:
                tokens[-1:] = ["\n"] if tokens[-1] == " " else [tokens[-1], "\n"]
            in_directive, starts_line = False, True
        elif token.startswith((" ", "\t", "//", "/*", "\\\n")):
            if token.endswith("\\"):  # the comment goes on in C, but not in a schema
                return None
            if in_directive and tokens[-1] != " ":  # `#define F (x)` is not `#define F(x)`
                tokens.append(" ")
        elif token in "\"'" or (token == "/" and text.startswith("*", match.end())):
            return None  # a string or a comment that never ends
        elif token == "#" and not (starts_line or in_directive):
            return None
        else:
            in_directive, starts_line = in_directive or token == "#", False
            tokens.append(token)
    return repr(tokens)


def _cmake(text: str) -> str | None:
    tokens, depth = ["\n"], 0
    for match in CMAKE_TOKEN.finditer(text + "\n"):
        token = match[0]
        if token.startswith("#"):
            if re.match(r"#\[=*\[", token) and match["fence"] is None:
                return None
        elif token == '"' or token.endswith("#"):
            return None
        elif token != "\n" or not (depth or tokens[-1] == "\n"):
            depth += (token == "(") - (token == ")")
            tokens.append(token)
    return repr(tokens)


def _yaml(text: str) -> str:
    nodes = yaml.compose_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return str(yaml.serialize_all(nodes, Dumper=dumper, canonical=True))


def _pyproject(text: str) -> str:
    tables = msgspec.toml.decode(text, type=dict[str, dict[str, Any]])
    for table, inert in (("tool", CHECKERS), ("project", PROJECT_BLURB)):
        tables[table] = {k: v for k, v in tables.get(table, {}).items() if k not in inert}
    return json.dumps(tables, sort_keys=True, default=repr)


def _script(text: str) -> str:
    """Drops lines of comment, up to the first line that can open a string or a here-document."""
    kept, lines = [""], text.split("\n")
    for number, line in enumerate(lines):
        if re.fullmatch(r"[ \t]*(#(?!!).*)?", line) and not kept[-1].endswith("\\"):
            continue
        try:
            shlex.split(line.removesuffix("\\"))
        except ValueError:
            return repr(kept + lines[number:])
        if "<<" in line or line.count("(") != line.count(")") or line.count("`") % 2:
            return repr(kept + lines[number:])
        kept.append(line)
    return repr(kept)


REDUCERS: list[tuple[str, Callable[[str], str | None]]] = [
    (r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inl|m|mm|cu|cuh|metal|glslh?|fbs)$", _c),
    (r"\.wgsl$", lambda text: None if "/*" in text else _c(text)),  # its block comments nest
    (r"\.cmake$|(^|/)CMakeLists\.txt$", _cmake),
    (r"\.py$", lambda text: Outline(text.encode()).code),
    (r"\.ya?ml$", _yaml),
    (r"(^|/)pyproject\.toml$", _pyproject),
    (r"\.toml$", lambda text: repr(msgspec.toml.decode(text))),
    (r"\.json$", lambda text: repr(json.loads(text, object_pairs_hook=tuple))),
    (r"\.sh$", _script),
    (r"^requirements[\w-]*\.txt$", lambda text: re.sub(r"(^|\s)#.*|\n(?=\n)", "", text).strip()),
]
