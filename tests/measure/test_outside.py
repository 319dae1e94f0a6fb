"""Whether what a run read outside its commit is still the same."""

import os
import time

import pytest

from bot.measure.side.outside import is_unchanged, states_of


def states(*names, environ=()):
    return states_of(map(str, names), dict(environ), time.time_ns() + 10**9)


def test_a_file_counts_by_its_content_and_its_time(tmp_path):
    (file := tmp_path / "weights").write_text("1")
    os.utime(file, (1, 1))
    seen = states(file)
    assert is_unchanged(seen, {})
    os.utime(file, (2, 2))
    assert not is_unchanged(seen, {})
    file.unlink()
    file.write_text("2")
    os.utime(file, (1, 1))
    assert not is_unchanged(seen, {})


def test_a_link_counts_by_where_it_leads(tmp_path):
    (link := tmp_path / "latest").symlink_to(tmp_path)
    seen = states(link)
    link.unlink()
    link.symlink_to(tmp_path.parent)
    assert not is_unchanged(seen, {})


@pytest.mark.parametrize("name", ["{}/absent", "{}/"])
def test_a_new_file_changes_a_listing_and_a_failed_lookup(tmp_path, name):
    seen = states(name.format(tmp_path))
    assert is_unchanged(seen, {})
    (tmp_path / "absent").touch()
    assert not is_unchanged(seen, {})


def test_an_unset_variable_differs_from_an_empty_one():
    assert is_unchanged(states("$A"), {"B": "1"})
    assert not is_unchanged(states("$A"), {"A": ""})


def test_a_program_that_was_absent_may_appear_anywhere_on_the_path(tmp_path):
    seen = states("/nowhere/simulator", environ={"PATH": "/nowhere"})
    assert is_unchanged(seen, {"PATH": str(tmp_path)})
    (tmp_path / "simulator").touch(0o755)
    assert not is_unchanged(seen, {"PATH": str(tmp_path)})


def test_a_file_that_changed_during_the_run_was_not_seen(tmp_path):
    (tmp_path / "weights").write_text("1")
    assert states_of([f"{tmp_path}/weights"], {}, since_ns=0) is None
