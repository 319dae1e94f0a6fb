"""Finds the secrets among environment variables, and hides them in text."""

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

HIDDEN = "***"
DECLARED = "DRPTE_HIDDEN"  # the variable that lists those which are secrets, whatever their names
SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|_PASS$|_PW$"
    r"|(API|ACCESS|ACCOUNT|PRIVATE|SIGNING|LICENSE)_?KEY|CONNECTION_?STRING)S?(?![A-Z])",
    re.IGNORECASE,
)
# These also name ordinary settings, such as CACHE_KEY=xnnpack, so the value must look random.
DOUBTFUL_NAME = re.compile(
    r"(?<![A-Z])(KEY|AUTH|AUTHORIZATION|PASS|PWD|PAT|JWT|COOKIE|WEBHOOK|SIG|SIGNATURE|CREDS)S?"
    r"(?![A-Z])",
    re.IGNORECASE,
)
RANDOM = re.compile(r"(?=.*(\d|[a-z][A-Z])).{8}|.{20}", re.DOTALL)
ORDINARY = re.compile(r"true|false|none|null|auto|\d{0,5}|.{0,3}|\W*", re.IGNORECASE)
KNOWN_TOKEN = re.compile(
    r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|pypi-|sk-|xox[abp]-|AKIA)[\w-]{16,}"
    r"|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*)"
)
URL_CREDENTIALS = re.compile(r"(?<=://)[^\s/'\"]+(?=@)")
NO_PASSWORD = re.compile(r"git|([\w.-]*:|\$\{\w+\}:)?\$\{\w+\}")
URL_PARAMETER = re.compile(r"(?:^|[?&;\s])([\w-]+)=([^\s&;]+)")
# pytest and reprlib print the two ends of a long value.
BESIDE_ELLIPSIS = re.compile(r"(?<![\w+/-])[\w+/-]{6,}(?=\.\.\.)|(?<=\.\.\.)[\w+/-]{6,}")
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
        return BESIDE_ELLIPSIS.sub(self._hide_fragment, self._pattern.sub(HIDDEN, text))

    def _hide_fragment(self, match: re.Match[str]) -> str:
        return HIDDEN if any(match[0] in secret for secret in self._secrets) else match[0]


def without_passwords(text: str) -> str:
    """For an address from a commit's files. A variable's name, or SSH's user, is no secret."""
    return URL_CREDENTIALS.sub(
        lambda match: match[0] if NO_PASSWORD.fullmatch(match[0]) else HIDDEN, text
    )


def withheld_secrets(environ: Mapping[str, str]) -> list[str]:
    """The declared secrets that this job did not get."""
    return [name for name in environ.get(DECLARED, "").split() if not environ.get(name)]


def _secrets(name: str, value: str) -> Iterator[str]:
    if _is_secret(name, value):
        yield value
        yield from re.findall(r"(?i)\b(?:bearer|basic) (\S+)", value)
        yield from re.findall(r'":\s*"([^"]{16,})"', value.replace(r"\n", '"\n":"'))
    yield from KNOWN_TOKEN.findall(value)
    for credentials in URL_CREDENTIALS.findall(value):
        user, _, password = credentials.partition(":")
        if password or RANDOM.match(user):
            yield from (credentials, password or user, unquote(password or user))
    yield from (text for key, text in URL_PARAMETER.findall(value) if _is_secret(key, text))


def _is_secret(name: str, value: str) -> bool:
    # HF_TOKEN_PATH and SSH_AUTH_SOCK say where a secret is. Hiding them would break paths.
    if value.startswith("/") and os.path.exists(value):  # noqa: PTH110 - Path raises if too long
        return False
    return bool(SECRET_NAME.search(name) or (DOUBTFUL_NAME.search(name) and RANDOM.match(value)))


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
        base64.b64encode(raw).decode().rstrip("="),
    }


def _pattern(secret: str) -> str:
    if len(secret) >= LEAST_LENGTH_INSIDE_WORDS:
        return re.escape(secret)
    return rf"(?<!\w){re.escape(secret)}(?!\w)"
