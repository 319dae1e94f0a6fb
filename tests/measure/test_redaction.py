import base64
import json
from urllib.parse import quote

import pytest

from bot.system.redaction import Redactor

SECRET = "Zq8kW3vN5xT7bR2mY6cJ4hL9"
KEY = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n{SECRET[::-1]}\n-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, SECRET) for name in ("HF_TOKEN", "PGPASSWORD", "wandb_api_key", "SIGNING_KEY")),
        ("PIP_INDEX_URL", f"https://me:{SECRET}@example.invalid/simple"),
        ("HTTPS_PROXY", f"http://{SECRET}@example.invalid:8080"),
        ("WEIGHTS", f"https://example.invalid/a.pt?version=2&sig={SECRET}"),
        ("AUTHORIZATION", f"Bearer {SECRET}"),
        ("DEPLOY", KEY),
        ("STORAGE", f"AccountName=a;AccountKey={SECRET};Suffix=x"),
        ("CLOUD_CREDENTIALS", json.dumps({"type": "account", "private_key": KEY})),
    ],
)
def test_a_secret_is_hidden_whole_and_by_itself(name, value):
    redact = Redactor({name: value})
    for text in (value, repr(value), SECRET, f"x{SECRET}y"):
        assert SECRET not in redact(text)


def test_other_spellings_are_hidden():
    value = "it's a/é\\pass"
    redact = Redactor({"DB_PASSWORD": value})
    encoded = base64.b64encode(value.encode()).decode().rstrip("=")
    for text in (quote(value, safe=""), json.dumps(value)[1:-1], ascii(value)[1:-1], encoded):
        assert redact(text) == "***"


def test_the_ends_of_an_abbreviated_secret_are_hidden():
    assert Redactor({"HF_TOKEN": SECRET})(f"'{SECRET[:9]}...{SECRET[-9:]}'") == "'***...***'"


def test_credentials_in_any_url_are_hidden():
    assert (
        Redactor({})("GET https://me:p@ss@example.invalid/a") == "GET https://***@example.invalid/a"
    )


def test_ordinary_text_is_left_alone(tmp_path):
    environ = {
        "TOKENIZERS_PARALLELISM": "false",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "true",
        "MAX_NEW_TOKENS": "4096",
        "TOKENIZER": "sentencepiece",
        "CACHE_KEY": "xnnpack",
        "GIT_AUTHOR_NAME": "Somebody123",
        "REMOTE": "ssh://git@example.invalid/a",
        "EMPTY_TOKEN": "",
        "HF_TOKEN_PATH": str(tmp_path),
        "PWD": str(tmp_path),
    }
    text = f"false true 4096 sentencepiece xnnpack Somebody123 git {tmp_path}/a.py Loading..."
    assert Redactor(environ)(text) == text


def test_a_password_need_not_look_random():
    assert Redactor({"KEYSTORE_PASS": "sunshine"})("-storepass sunshine") == "-storepass ***"
