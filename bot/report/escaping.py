"""Keeps text from a Run from acting as Markdown. A fork can write all of it."""

import re
from collections.abc import Iterator

from bot.core.words import plain, shorten

TOKEN = re.compile(r"(\(?)`([^`]+)`([).,;:]*)(?!\S)|\S+")
INERT_WORD = re.compile(r"""[A-Za-z0-9'"(),.;:%+/→·-]+""")
AUTOLINK = re.compile(r"www\.|:\S|[0-9a-f]{7}|[a-z]-\d|ghsa-|^-{2}", re.IGNORECASE)
LIST_MARKER = re.compile(r"[-+]|\d+[.)]")


def code(text: str, limit: int = 400) -> str:
    """A Markdown code span, inside which GitHub links and mentions nothing."""
    text = re.sub("`{3,}", "``", plain(shorten(text, limit)))
    if "`" not in text:
        return f"`{text}`" if text else ""
    fence = "```" if "``" in text else "``"
    return f"{fence} {text} {fence}"


def in_table(markdown: str) -> str:
    """A pipe ends a table's cell even inside a code span."""
    return markdown.replace("|", r"\|")


def cell(text: str, limit: int = 400) -> str:
    return in_table(code(text, limit))


def spans(sentence: str, limit: int = 1000) -> Iterator[tuple[str, bool]]:
    """Yields (text, is_code). Code is what was in backticks, or could act as Markdown."""
    for position, token in enumerate(TOKEN.finditer(plain(shorten(sentence, limit)))):
        word = token[0]
        if position:
            yield " ", False
        if token[2]:
            yield from ((token[1], False), (token[2], True), (token[3], False))
        elif position == 0 and LIST_MARKER.fullmatch(word):
            yield word, True
        elif INERT_WORD.fullmatch(word) and not AUTOLINK.search(word):
            yield word, False
        else:
            name = word.rstrip(".,;:") or word
            yield from ((name, True), (word[len(name) :], False))


def prose(sentence: str) -> str:
    """Markdown for any sentence: ordinary words as they are, and the rest as code."""
    return "".join(code(text) if is_code else text for text, is_code in spans(sentence))


def remark(text: str) -> str:
    """Text for a comment in a Python script, which no character of it can end."""
    return ascii(shorten(text, 400))[1:-1]
