"""Recognizes a secret in any text, by its own form or by the name that it is given."""

import re
from collections.abc import Iterator

SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|_PASS$|_PW$"
    r"|(API|ACCESS|ACCOUNT|PRIVATE|SIGNING|LICENSE)[_-]?KEY|CONNECTION_?STRING)S?(?![A-Z])",
    re.IGNORECASE,
)
# These also name ordinary settings, such as CACHE_KEY=xnnpack, so the value must look random.
DOUBTFUL_NAME = re.compile(
    r"(?<![A-Z])(KEY|AUTH|AUTHORIZATION|PASS|PWD|PAT|JWT|COOKIE|WEBHOOK|SIG|SIGNATURE|CREDS)S?"
    r"(?![A-Z])",
    re.IGNORECASE,
)
RANDOM = re.compile(r"(?=.*(\d|[a-z][A-Z])).{8}|.{20}", re.DOTALL)
ORDINARY = re.compile(r"true|false|none|null|auto|\d{0,5}|.{0,3}|\W*|\$\{\w+\}", re.IGNORECASE)
# A password can hold a slash. What follows a host's colon is a port, if it is a number.
URL_CREDENTIALS = re.compile(r"""(?<=://)(?:[^\s/'"]+|[\w.-]+:(?!\d+/|//|\$)[^\s'"@]+)(?=@)""")

KNOWN_TOKEN = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?:
        (?:hf_|gh[pousr]_|npm_|sk-|[sr]k_live_)(?P<body>(?:[A-Za-z0-9]|\.\.\.(?=\w)){16,})
        |(?:github_pat_|glpat-|pypi-AgE|sk-(?:proj|ant|svcacct)-|xox[a-z]-|AIza|AKCp|ya29\.)[\w-]{16,}
        |A[KS]IA[A-Z0-9]{16}
        |(?<![_-])eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+)
    |(?<=hooks\.slack\.com/services/)[\w/]+|(?<=discord\.com/api/webhooks/)[\w/-]+
    # Python takes the password in an address for a port, and quotes it.
    |(?:(?<=[ ]port:[ ]')|(?<=base[ ]10:[ ]'))[^\s']+(?=@)
    |(?:(?<=[ ]port:[ ]')|(?<=integer[ ]value[ ]as[ ]'))[^\s'@]{8,}(?=')
    |-----BEGIN[A-Z ]*PRIVATE[ ]KEY-----(?s:.*?)(?:-----END[A-Z ]*-----|\Z)
    # A log is read a line at a time, so each full line of a private key is known by itself.
    |^(?=.*[A-Z])(?=.*[a-z])(?=.*\d)(?:[A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{70})$
    """,
    re.VERBOSE | re.MULTILINE,
)
# A model can have a token's prefix too, as hf_BertForMaskedLM does.
CLASS_NAME = re.compile(r"(?=.*[a-z]{5})(?:[A-Z][A-Z0-9]{0,4}[a-z]{2,}\d{0,2})+[A-Z]{0,4}")
QUERY_NAME = re.compile(r"(?:[?&]|&amp;|\\u0026|%3F|%26)([\w-]+)(?:=|%3D)")
QUERY_VALUE = re.compile(r"(?:(?!%26)[^\s&#'\"\\<>)\]])*")
HEADER = re.compile(
    r"""(?:\b(?:Bearer|Basic)[ ]|authorization\W{1,5}(?:[a-z]+[ ])?(?![a-z]+[ ]))([\w.~+/=-]+)
    |\bcookie['"]?:[ ]b?['"]?([\w.-]+=[^'"\r\n]+)""",
    re.VERBOSE | re.IGNORECASE,
)
# This follows a secret's name in a file of settings, a call, a header or a command line.
ASSIGNED = re.compile(
    r"""(?:['"]?[ ]?[=:][ ]?|[ ]|['"],[ ](?=['"]))(b?['"])?
    ((?(1)[^\s'"]+|[^\s'",;&()\[\]{}]+))(?![^\s'",;&)\]}])""",
    re.VERBOSE,
)
# These names are common, so only one quoted word counts. It can be the second half of a login.
QUOTED_KEY = re.compile(
    r"""(?<![a-z])(?:key|auth)['"]? ?[=:] ?(?:\(['"][^'"\s]*['"], ?)?b?['"]([a-z0-9]+)['"]""",
    re.IGNORECASE,
)
LOGIN_OPTION = re.compile(r"""(?<![\w-])(?:-u|--(?:proxy-)?user)[ =,'"]+[\w.@-]*:([^\s'"]+)""")
# Code and graphs are full of names such as `next_token`, so the value must be no identifier.
GENERATED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+/=-]{16,}")

Place = tuple[int, int]


def is_secret(name: str, value: str) -> bool:
    """Judges a variable, or a parameter of an address."""
    is_named = SECRET_NAME.search(name) or (DOUBTFUL_NAME.search(name) and RANDOM.match(value))
    return bool(is_named) and not ORDINARY.fullmatch(value)


def secrets_in(text: str) -> Iterator[Place]:
    """Yields where they are, apart from the credentials before a URL's host."""
    for match in KNOWN_TOKEN.finditer(text):
        if not CLASS_NAME.fullmatch(match["body"] or ""):
            yield match.span()
    for match in QUERY_NAME.finditer(text):
        if SECRET_NAME.search(match[1]) or DOUBTFUL_NAME.search(match[1]):
            value = QUERY_VALUE.match(text, match.end())
            if value and is_secret(match[1], value[0]):
                yield value.span()
    for match in HEADER.finditer(text):
        if match[2] or (RANDOM.match(match[1]) and not _is_identifier(match[1])):
            yield match.span(2 if match[2] else 1)
    yield from (match.span(1) for match in LOGIN_OPTION.finditer(text) if RANDOM.match(match[1]))
    yield from (match.span(1) for match in QUOTED_KEY.finditer(text) if _is_generated(match[1]))
    for name in SECRET_NAME.finditer(text):
        if (value := ASSIGNED.match(text, name.end())) and not ORDINARY.fullmatch(value[2]):
            # A password need not look random, but the words after "password " are prose.
            is_given = re.match(r"['\"]? ?[=:]", value[0]) or text.endswith("-", 0, name.start())
            is_password = name[0].upper().startswith("PASS") and is_given
            is_literal = is_password and (value[1] or re.search(r"\d", value[2]))
            if is_literal or _is_generated(value[2]):
                yield value.span(2)


def _is_generated(word: str) -> bool:
    return bool(GENERATED.fullmatch(word)) and not _is_identifier(word)


def _is_identifier(word: str) -> bool:
    return bool(
        CLASS_NAME.fullmatch(word) or re.fullmatch(r"(?:[a-z]+\d{0,2}[a-z]?)?[_.][a-z0-9_.]+", word)
    )
