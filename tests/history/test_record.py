"""The record, with real git: any order, races, force-pushes and damage."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.core.errors import InputError
from bot.core.run import Gap
from bot.history import ledger
from bot.history.branch import REF
from bot.history.timeline import timeline_of
from tests.builders import case, failed
from tests.history.records import line_of, new_branch, sha, snapshot

LOST = (Gap("lost_shard", "Shard 2 gave no result."),)


def snapshots_in(timeline):
    found = {each.commit.sha: {} for each in timeline.recorded}
    for name in timeline.cases:
        for places, reading in timeline.stretches(name):
            for place in places if reading else ():
                found[timeline.recorded[place].commit.sha][name] = reading
    return found


def rewritten(branch, path, content):
    """Edits the branch as a person could. No content deletes the file."""
    git = branch.repository.with_variables({"GIT_INDEX_FILE": "edit", **ledger.IDENTITY})
    git.git("read-tree", REF)
    blob = git.git("hash-object", "-w", "--stdin", stdin=content or b"").decode().strip()
    mode = "100644" if content else "0"
    git.git("update-index", "--index-info", stdin=f"{mode} {blob}\t{path}\n".encode())
    git.git("update-ref", REF, git.text("commit-tree", "-m", "Edit", git.text("write-tree")))


@pytest.mark.parametrize("seed", range(3))
def test_any_order_with_entries_lost_and_commits_rewritten(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(ledger, "CHAPTER_LENGTH", 4)
    chance, branch = random.Random(seed), new_branch(tmp_path)
    written = {}
    for number in chance.sample(range(18), 14):
        names = chance.sample("abcde", chance.randint(1, 5))
        cases = [chance.choice([case, failed])(n, size=chance.choice([600, 700])) for n in names]
        branch.add(made := snapshot(number, *cases))
        written[made.commit] = made.readings
    line = chance.sample(line_of(18), 12)
    found = snapshots_in(timeline_of(branch.read(), line))
    assert list(found.items()) == [(c.sha, written[c.sha]) for c in line if c.sha in written]


def test_an_entry_grows_by_what_changed(tmp_path):
    branch, cases = new_branch(tmp_path), [case(f"test_{n}") for n in range(1000)]
    branch.add(snapshot(0, *cases))
    branch.add(snapshot(1, *cases[1:], failed("test_0")))
    tip = branch.read().tip
    first, second = (len(content) for _, content in tip.read(sorted(tip.entries)[:2]))
    assert first > 50_000 and second < 300


def test_a_whole_result_replaces_a_troubled_one_and_nothing_else_is_written_twice(tmp_path):
    branch = new_branch(tmp_path)
    troubled, whole = snapshot(0, case(), gaps=LOST), snapshot(0, case(), case("test_b"))
    added = [branch.add(each) for each in (troubled, troubled, whole, whole, troubled)]
    assert added == [True, False, True, False, False]
    branch.add(troubled, replaces=True)
    assert timeline_of(branch.read(), line_of(1)).latest() == whole


DAMAGE = [
    None,
    b"{",
    b"\xff",
    b'{"format":1,"commit":"%b","conditions":{},"names":[["",""]],"changes":[[9,null]]}',
]


@pytest.mark.parametrize("content", DAMAGE)
def test_damaged_files_cost_no_entry(tmp_path, content):
    branch = new_branch(tmp_path)
    made = [snapshot(n, case(), case(f"test_{n}", size=600 + n)) for n in range(4)]
    for each in made[:3]:
        branch.add(each)
    for n, folder in enumerate(["entries", "entries", "spares"]):
        path = ledger.entry_path(0, n, sha(n)).replace("entries", folder)
        rewritten(branch, path, content and content.replace(b"%b", sha(n).encode()))
    assert branch.add(made[3])
    timeline = timeline_of(branch.read(), line_of(4))
    assert snapshots_in(timeline) == {each.commit: each.readings for each in made}
    assert not timeline.unreadable


@pytest.mark.parametrize("content", DAMAGE)
def test_with_its_spare_damaged_too_nothing_is_read_wrongly_and_the_record_goes_on(
    tmp_path, content
):
    branch = new_branch(tmp_path)
    made = [snapshot(n, case(size=size)) for n, size in enumerate([600, 700, 700, 700])]
    for each in made[:3]:
        branch.add(each)
    for folder in ("entries", "spares"):
        path = ledger.entry_path(0, 1, sha(1)).replace("entries", folder)
        rewritten(branch, path, content and content.replace(b"%b", sha(1).encode()))
    assert branch.add(made[3]) and branch.add(made[2])
    timeline = timeline_of(branch.read(), line_of(4))
    assert snapshots_in(timeline) == {made[n].commit: made[n].readings for n in (0, 2, 3)}
    assert timeline.unreadable


def test_a_later_format_is_neither_read_nor_written_over(tmp_path):
    branch = new_branch(tmp_path)
    branch.add(snapshot(0, case()))
    rewritten(branch, ledger.entry_path(0, 0, sha(0)), b'{"format": 2}')
    with pytest.raises(InputError, match=r"has format 2.*Upgrade"):
        branch.add(snapshot(1, case()))


def test_writers_on_one_machine_lose_nothing(tmp_path):
    branch = new_branch(tmp_path)
    made = [snapshot(n, case(size=600 + n)) for n in range(5)]
    with ThreadPoolExecutor(5) as pool:
        assert all(pool.map(branch.add, made))
    found = snapshots_in(timeline_of(branch.read(), line_of(5)))
    assert found == {each.commit: each.readings for each in made}


def test_a_server_that_refuses_is_not_tried_for_ever(tmp_path):
    server, pauses = new_branch(tmp_path / "server"), []
    server.repository.git("config", "receive.hideRefs", REF)
    branch = new_branch(tmp_path / "job", str(tmp_path / "server"), sleep=pauses.append)
    with pytest.raises(InputError, match=r"(?s)Cannot add to the branch.*rejected"):
        branch.add(snapshot(0, case()))
    assert len(pauses) == 3
