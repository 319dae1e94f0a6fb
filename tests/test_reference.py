"""The reference in the manual is what the declarations give."""

import msgspec

from tests.reference import SETTINGS_TABLE, TABLE_HEAD, pages, with_settings


def test_the_reference_is_current():
    for file, text in pages():
        assert file.read_text() == text, f"Run `make reference` for {file.name}."
        if table := SETTINGS_TABLE.search(text):
            assert "| |\n" not in table[0], f"Give each setting in {file.name} its meaning."


def test_a_new_a_changed_and_a_removed_setting_each_change_the_table():
    inner = msgspec.defstruct("Inner", [("low", int, 0), ("high", int, 9)])
    outer = msgspec.defstruct("Outer", [("range", dict[str, inner], {}), ("new", str, "x")])
    old = "| `range.NAME.low`, `.high` | `0`, `5` | Bounds. |\n| `gone` | `1` | Old. |\n"
    new = '| `range.NAME.low`, `.high` | `0`, `9` | Bounds. |\n| `new` | `"x"` | |\n'
    assert with_settings(TABLE_HEAD + old, outer) == TABLE_HEAD + new
