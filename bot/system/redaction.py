"""Hides secrets in text: those that variables hold, and those that are known by their form."""

import base64
import binascii
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

from bot.system.secret_forms import ORDINARY, RANDOM, URL_CREDENTIALS, Place, is_secret, secrets_in

HIDDEN = "***"
DECLARED = "DRPTE_HIDDEN"  # the variable that lists those which are secrets, whatever their names
NO_PASSWORD = re.compile(r"git|([\w.-]*:|\$\{\w+\}:)?\$\{\w+\}")
URL_PARAMETER = re.compile(r"(?:^|[?&;\s])([\w-]+)=([^\s&;]+)")
# pytest and reprlib print the two ends of a long value.
BESIDE_ELLIPSIS = re.compile(r"(?<![\w+/-])[\w+/-]{6,}(?=\.\.\.)|(?<=\.\.\.)[\w+/-]{6,}")
BASE64 = re.compile(r"[A-Za-z0-9+/_-]{8,}={0,2}")
READABLE = re.compile(r"[^\x00-\x1f\x7f\ufffd]{6,}")
LEAST_LENGTH_INSIDE_WORDS = 8


class Redactor:
    """Each line of a secret is hidden by itself, so text can be redacted a line at a time."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        secrets = {secret for item in environ.items() for secret in _secrets(*item)}
        secrets.update(environ.get(name, "") for name in environ.get(DECLARED, "").split())
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        self._secrets = {line for line in lines if not ORDINARY.fullmatch(line)}
        spellings = {each for secret in self._secrets for each in _spellings(secret)}
        patterns = map(_pattern, sorted(spellings, key=len, reverse=True))
        self._pattern = re.compile("|".join([*patterns, URL_CREDENTIALS.pattern]))

    def __call__(self, text: str) -> str:
        spans = [match.span() for match in self._pattern.finditer(text)]
        spans += [m.span() for m in BASE64.finditer(text) if any(map(self._tells, _decoded(m[0])))]
        spans += [m.span() for m in BESIDE_ELLIPSIS.finditer(text) if self._is_part(m[0])]
        return _hidden(text, [*spans, *secrets_in(text)])

    def _tells(self, decoded: str) -> bool:
        """Base64 is often wrapped, so a secret can begin or end in another line."""
        ends = decoded[:LEAST_LENGTH_INSIDE_WORDS], decoded[-LEAST_LENGTH_INSIDE_WORDS:]
        return any(map(self._is_part, ends)) or self(decoded) != decoded

    def _is_part(self, fragment: str) -> bool:
        return any(fragment in secret for secret in self._secrets)


def without_passwords(text: str) -> str:
    """For an address from a commit's files. A variable's name, or SSH's user, is no secret."""
    return URL_CREDENTIALS.sub(
        lambda match: match[0] if NO_PASSWORD.fullmatch(match[0]) else HIDDEN,
        _hidden(text, secrets_in(text)),
    )


def withheld_secrets(environ: Mapping[str, str]) -> list[str]:
    """The declared secrets that this job did not get."""
    return [name for name in environ.get(DECLARED, "").split() if not environ.get(name)]


def _hidden(text: str, spans: Iterable[Place]) -> str:
    """Every rule sees the whole text, so that none is misled by what another has hidden."""
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept += [text[position:start], HIDDEN]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _decoded(word: str) -> Iterator[str]:
    """The readable parts of a word as base64, which may have other characters before it."""
    digits = word.rstrip("=").replace("-", "+").replace("_", "/")
    for start in range(0 if word.islower() else 4):
        content = binascii.a2b_base64(digits[start:] + "A" * (-(len(digits) - start) % 4))
        yield from READABLE.findall(content.decode(errors="replace"))


def _secrets(name: str, value: str) -> Iterator[str]:
    if _is_secret(name, value):
        yield value
        yield from re.findall(r"(?i)\b(?:bearer|basic) (\S+)", value)
        yield from re.findall(r'":\s*"([^"]{16,})"', value.replace(r"\n", '"\n":"'))
    yield from (value[start:end] for start, end in secrets_in(value))
    for credentials in URL_CREDENTIALS.findall(value):
        user, _, password = credentials.partition(":")
        if password or RANDOM.match(user):
            yield from (credentials, password or user, unquote(password or user))
    yield from (text for key, text in URL_PARAMETER.findall(value) if _is_secret(key, text))


def _is_secret(name: str, value: str) -> bool:
    # HF_TOKEN_PATH and SSH_AUTH_SOCK say where a secret is. Hiding them would break paths.
    if value.startswith("/") and os.path.exists(value):  # noqa: PTH110 - Path raises if too long
        return False
    return is_secret(name, value)


def _spellings(secret: str) -> set[str]:
    """As Python, JSON, pytest, a shell, a URL and an HTTP header would print it."""
    raw = os.fsencode(secret)
    return {
        secret,
        repr(secret)[1:-1],
        repr(raw)[2:-1],
        json.dumps(secret)[1:-1],
        secret.encode("unicode_escape").decode(),
        raw.decode(errors="replace"),
        secret.replace("'", r"'\''"),
        quote(raw, safe=""),
        quote_plus(raw),
        raw.hex(),
        base64.b64encode(raw).decode().rstrip("="),
    }


def _pattern(secret: str) -> str:
    if len(secret) >= LEAST_LENGTH_INSIDE_WORDS:
        return re.escape(secret)
    return rf"(?<!\w){re.escape(secret)}(?!\w)"
