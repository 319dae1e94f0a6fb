import base64
import json
from urllib.parse import quote

import pytest

from bot.system.redaction import Redactor, without_passwords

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


HF_TOKEN = "hf_" + "qLmZxWvRtYbNcKdJhGfSaPoIuEeTrWnMbV"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("user", ["", "u:", "me:", "bot:", "x" * 43 + ":"])
def test_base64_that_holds_a_secret_is_hidden_at_any_alignment(user, encode):
    secret = f"{SECRET}?>~{SECRET[::-1]}"[:30]
    lines = encode(f"{user}{secret}".encode()).decode().split()
    redact = Redactor({"TOKEN": secret})
    assert [redact(f"sent {line}") for line in lines] == ["sent ***"] * len(lines)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("401 for token {}", HF_TOKEN),
        (r"b'machine a\n{}\n'", HF_TOKEN),
        ("assert '{}' == ''", f"{HF_TOKEN[:12]}...{HF_TOKEN[-13:]}"),
        ("test_download[{}]", f"ghp_{SECRET}0123456789ab"),
        ("invalid key {}.", f"sk-proj-{SECRET}_a-b"),
        ("signed by {}", "ASIA" + "Q3EGRXW7PLMN2ZKD"),
        ("got {}", f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.{SECRET}"),
        ("POST https://hooks.slack.com/services/{}", f"T01/B02/{SECRET}"),
        ("https://a.invalid/w.pt?X-Amz-Expires=60&X-Amz-Signature={}&x-id=Get", "5d41402abc4b" * 5),
        ("'/w.pt?X-Amz-Security-Token={}'", f"{SECRET}%2Fab"),
        ("https://a.invalid/w.pt?sv=2024&amp;sig={} failed", f"{SECRET}%3D"),
        (r"https://a.invalid/w.pt?a=1\u0026X-Goog-Signature={}", "5d41402abc4b" * 5),
        ("https://a.invalid/?next=%2Fw.pt%3Ftoken%3D{}", SECRET),
        ("Basic {}", base64.b64encode(b"me:sunshine").decode()),
        ('"auth": "{}"', base64.b64encode(f"me:{HF_TOKEN}".encode()).decode()),
        ("{{'Authorization': 'Bearer {}'}}", SECRET),
        ("authorization: token {}", SECRET),
        ("Cookie: {}", f"theme=dark; session={SECRET}"),
        ("X-Api-Key: {}", SECRET),
        ("aws_secret_access_key = {}", f"{SECRET}/K7MDENG+a"),
        ("connect(user='me', password='{}')", "sunshine"),
        ("login --token {}", SECRET),
        ("Command '['login', '--token', '{}']' returned non-zero exit status 1.", SECRET),
        ('["login", "--password", "{}"]', "sun&shine"),
        ("login --password {} failed", "sunshine1"),
        ("Command '['curl', '-u', 'ci:{}', 'x']' returned", f"{SECRET}!"),
        ("curl --user me@a.invalid:{} x", SECRET),
        ("InvalidURL: nonnumeric port: '{}@a.invalid'", "sunshine"),
        ("invalid literal for int() with base 10: '{}@a.invalid'", SECRET),
        ("Port could not be cast to integer value as '{}'", SECRET),
        ("cannot reach https://{}@a.invalid/x", f"ci:{SECRET}/a+b"),
        ("{{'username': 'me', 'key': '{}'}}", "5d41402abc4b2a76" * 2),
        ("wandb.login(key='{}')", "5d41402abc" * 4),
        ("get(auth=('ci', '{}'))", SECRET),
        ("{{'X-JFrog-Art-Api': '{}'}}", f"AKCp{SECRET}"),
        ("cannot parse '{}'", KEY.strip()),
        ("{}\n", (SECRET * 3)[:64]),  # A log is redacted a line at a time.
    ],
)
def test_a_secret_that_no_variable_holds_is_known_by_its_form(text, secret):
    assert Redactor({})(text.format(secret)) == text.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "key=9f86d081884c7d659a2feaa0c55ad015 is not in the named data",
        "https://a.invalid/a.whl?revision=9f86d081884c7d659a2f&max_tokens=4096#sha256=9f86d08188",
        "torch/a.py,sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0",
        "executorch_exir_dialects_edge__ops_aten__native_batch_norm_legit_no_training_default",
        "_ZN10executorch7runtime6Method7executeEv in XnnpackBackend",
        "test_models.py::test_hf_hub_download_with_retries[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]",
        "test_export[hf_GPT2ForSequenceClassification-sk-learn-compatible-estimator-token=eos1]",
        "graph_signature=ExportGraphSignature(input_specs=[]) in pass=FuseBatchNormPass2",
        "pad_token='<|endoftext|>', eos_token='<|reserved_special_token_250|>', token=hf_token",
        "token: torch.int64 = aten_embedding_default_1; next_token = convolution2default12(x)",
        "login(password=password, token=os.environ['HF_TOKEN'])",
        "Basic quantization failed in BasicBlock. Bearer authentication is needed.",
        "Authorization: required",
        "key='model.layers.0.mlp.Linear_1', pass='FuseBatchNormWithConv2dPass'",
        "columns ['password', 'username'], ['docker', '-u', '1000:1000', '--user', 'root:root']",
        "https://a.invalid:8080/ours.git@v1 http://[::1]:80/@a https://a.invalid:${PORT}/a@b",
        "invalid literal for int() with base 10: 'batch_size_16'",
        "target_pass = _passes.DecomposeAtan2, tokens=conv2d_2x2_2x1x14x13_st2",
    ],
)
def test_ordinary_output_is_left_alone(text):
    assert Redactor({"HF_TOKEN": SECRET})(text) == text


def test_a_signed_address_in_a_commit_is_not_recorded():
    line = "ours @ https://${USER}:${PASSWORD}@a.invalid/ours.whl?token=${TOKEN}&sig="
    assert without_passwords(line + SECRET) == line + "***"
