import pytest

from bot.core.errors import InputError
from bot.github.settings import parse_settings


def test_a_file_saved_on_windows_reads_the_same():
    text = 'flows = ["vulkan"]\n[budgets]\n"a.pte" = "1.5 MiB"\n'
    windows = parse_settings(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert windows == parse_settings(text.encode())
    assert windows.budget_bytes().size == {"a.pte": 1_572_864}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[thresholds]\nsize = 1", "size"),
        (b'flows = "xnnpack"', "flows"),
        (b"reruns = 99", "reruns"),
        (b"flows = [", "drpte.toml"),
        (b'budgets = {a = "1,5 MiB"}', "not a size"),
        ("seed = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_is_named(content, words):
    with pytest.raises(InputError, match=words):
        parse_settings(content)


def test_an_export_command_replaces_the_default_suite():
    assert parse_settings(b"").selection().suites == ("composites", "operators")
    assert parse_settings(b'export = "make"').selection().suites == ()


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("tests/models/", "tests/models"),
        ("./tests", "tests"),
        ("tests//a/../b/.", "tests/b"),
        ("models", "models"),
        ("models/", "./models"),
        ("././operators", "./operators"),
    ],
)
def test_a_suite_has_one_spelling(written, read):
    settings = parse_settings(f'suites = ["{written}"]'.encode())
    assert settings.suites == settings.selection().suites == (read,)
    assert parse_settings(b"").selection(suites=[written, read]).suites == (read,)
