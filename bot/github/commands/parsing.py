"""Finds the command in a PR comment."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

MAX_LINE = 1000
# Phones turn straight quotes into curly ones.
ARGUMENT = re.compile(
    r"""["“”]([^"“”]*)["“”]|['\u2018]([^'\u2019]*)['\u2019]|`([^`]*)`|([^\s,]+)"""
)
QUOTING_TAG = re.compile(r"<(/?)(?:blockquote|code|pre|kbd|samp|tt|q)\b", re.IGNORECASE)
# Links and emphasis stay as typed. They are also what a hostile comment can make slow to parse.
MARKDOWN = MarkdownIt("commonmark").disable(["emphasis", "image", "link", "reference"])


@dataclass(frozen=True)
class Command:
    verb: str
    text: str

    @property
    def arguments(self) -> list[str]:
        return ["".join(groups).strip() for groups in ARGUMENT.findall(self.text)]


def parse_commands(body: str, prefix: str) -> list[Command]:
    """A command is a line that starts with the prefix, outside quotes, code and HTML comments."""
    if prefix.lower() not in body.lower():
        return []
    start = re.compile(rf"{re.escape(prefix)}(?:\s+(\S+)\s*(.*))?", re.IGNORECASE)
    found = (start.fullmatch(line.strip()[:MAX_LINE]) for line in _masked_lines(body))
    return [Command((match[1] or "help").lower(), match[2] or "") for match in found if match]


def _masked_lines(body: str) -> list[str]:
    """Splits a comment into lines. Quotes and code get backticks, so they start no command."""
    lines = [""]
    quoted = 0
    for block in MARKDOWN.parse(body):
        for token in block.children or [block]:
            quoted = max(0, quoted + _quote_depth_change(token))
            if token.type in ("softbreak", "hardbreak") or token.block:
                lines.append("")
            elif token.type == "code_inline" or quoted:
                lines[-1] += f"`{token.content}`"
            else:
                lines[-1] += token.content
    return lines


def _quote_depth_change(token: Token) -> int:
    if token.tag == "blockquote":
        return token.nesting
    if token.type in ("html_block", "html_inline"):
        return sum(-1 if closing else 1 for closing in QUOTING_TAG.findall(token.content))
    return 0
