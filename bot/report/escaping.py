"""Keeps text from a Run as text. A fork writes all of it."""

import re
from collections.abc import Iterator

ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
RUNNER_COMMANDS = (
    r"(?:add|remove|save|set|stop|internal)-[\w-]+|debug|echo|error|(?:end)?group|notice|warning"
)
# The runner obeys "::name::" at a line's start, where wrapping can put any word or part of one,
# and "##[name]" anywhere. Bots find their comments by markers, even inside code.
TRIGGER = re.compile(
    rf"(?<![^\s:]):(?=:)|:(?=:(?:{RUNNER_COMMANDS})\b)|#(?=#\[)|<!(?=--)|drci(?=-comment)",
    re.IGNORECASE,
)
TOKEN = re.compile(r"(\(?)`([^`]+)`([).,;:]*)(?!\S)|\S+")
INERT_WORD = re.compile(r"""[A-Za-z0-9'"(),.;:%+/→·-]+""")
AUTOLINK = re.compile(r"www\.|:\S|[0-9a-f]{7}|[a-z]-\d|ghsa-|^-{2}", re.IGNORECASE)
LIST_MARKER = re.compile(r"[-+]|\d+[.)]")


def plain(text: str) -> str:
    """One line that neither a terminal nor the Actions runner acts on."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in ANSI.sub("", text))
    return TRIGGER.sub(r"\g<0> ", " ".join(text.split()))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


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


def quote(text: str, limit: int = 160) -> str:
    """Marks a name or a message in a sentence, for `spans` to find."""
    text = plain(shorten(text, limit)).replace("`", "'")
    return f"`{text}`" if text else ""


def spans(sentence: str, limit: int = 1000) -> Iterator[tuple[str, bool]]:
    """A sentence's pieces, each with whether it is code: quoted, or a word that could act."""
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
