"""The command that reproduces a failure keeps the options that mattered."""

import pytest

from bot.report.summary.reproduce import commands
from tests.builders import HEAD_COMMIT, case, comparison, failed, run

SELECTION = "--flow xnnpack --suite operators -k test_add"


def reproduce(flags, base_flags=None, **head):
    base = run(case(), flags=flags if base_flags is None else base_flags)
    compared = comparison(base, run(failed(), flags=flags, **{"commit": HEAD_COMMIT} | head))
    return [command for command, _ in commands(compared, compared.pairs)]


def test_every_known_flag_is_kept():
    flags = ("--repo", "../my app", "--python", "env", "--exact", "--no-shortcuts")
    kept = "--repo '../my app' --python env --exact --no-shortcuts"
    assert reproduce(flags) == [f"drpte run f888bdf 0733d17 {kept} {SELECTION}"]


@pytest.mark.parametrize("flags", [("--out", "/etc"), ("; reboot",), ("--python",)])
def test_other_flags_are_ignored(flags):
    assert reproduce(flags) == [f"drpte run f888bdf 0733d17 {SELECTION}"]


def test_the_working_tree_is_named_by_giving_no_head():
    assert reproduce((), label="working tree", commit="") == [f"drpte run f888bdf {SELECTION}"]


def test_no_command_gives_each_side_its_own_python():
    assert reproduce(("--python", "new"), ("--python", "old")) == []
