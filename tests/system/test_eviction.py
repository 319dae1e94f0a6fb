import fcntl
import os

from bot.system.eviction import evict


def names_in(folder):
    return sorted(entry.name for entry in folder.iterdir())


def aged(folder, *names):
    """Makes files of three bytes, the oldest first."""
    for age, name in enumerate(names):
        (folder / name).write_text("abc")
        os.utime(folder / name, (age, age))


def test_the_latest_entries_that_fit_are_kept(tmp_path):
    aged(tmp_path, "d", "a", "c", "b")
    evict([*tmp_path.iterdir(), tmp_path / "just removed"], 3)
    assert names_in(tmp_path) == ["a", "b", "c"]
    evict(tmp_path.iterdir(), 8, lambda file: file.stat().st_size)
    assert names_in(tmp_path) == ["b", "c"]


def test_folders_go_too_but_not_what_a_run_has_locked(tmp_path):
    aged(tmp_path, "locked", "free")
    (tmp_path / "folder/inner").mkdir(parents=True)
    with (tmp_path / "locked").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        evict(tmp_path.iterdir(), 0)
    assert names_in(tmp_path) == ["locked"]
