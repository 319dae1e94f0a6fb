"""What every HTML page shares: it is one file that makes no request and builds no markup."""

import base64
import hashlib
import re
import zlib
from collections.abc import Sequence
from importlib.resources import files

import msgspec
from markupsafe import Markup, escape

from bot.core.words import plain
from bot.report.templates import render

QUOTED = re.compile("`([^`]+)`")


def render_page(
    template: str, styles: Sequence[str], scripts: Sequence[str], data: object, **values: object
) -> str:
    """The scripts are joined into one module, so each can use what those before it define."""
    style, script = _inlined(styles), _inlined(scripts)
    return render(
        template,
        sentence=_sentence,
        policy=_content_security_policy(style, script),
        style=Markup(style),
        script=Markup(script),
        # Only a "<" can end a script element or change how it is parsed.
        data=Markup(msgspec.json.encode(data).replace(b"<", rb"\u003c").decode()),
        **values,
    )


def packed(value: object) -> str:
    """Compressed JSON, which the page's `unpack` reads."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(value), 3)).decode()


def _sentence(text: str) -> Markup:
    """Escapes a sentence, and sets the names that it marks with backticks as code."""
    return Markup(QUOTED.sub(r"<code>\1</code>", str(escape(plain(text)))))


def _inlined(names: Sequence[str]) -> str:
    return "\n".join((files("bot.templates") / name).read_text(encoding="utf-8") for name in names)


def _content_security_policy(style: str, script: str) -> str:
    """Allows only this style and script. Forbids requests, and markup built from strings."""
    return (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
