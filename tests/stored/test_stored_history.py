"""A record that an earlier release wrote must be read and added to. Never regenerate it."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from bot.core.ids import HISTORY_BRANCH
from bot.history.branch import DataBranch
from bot.history.breakages import breakages
from bot.history.entries import Reading, reading_of
from bot.history.timeline import timeline_of
from bot.tasks.demo import commit_all
from tests.builders import failed
from tests.history.records import line_of, snapshot
from tests.scratch import Scratch


def test_a_record_of_format_1_is_read_and_goes_on(tmp_path):
    clone = Scratch(
        shutil.copytree(Path(__file__).parent / "history-1", tmp_path / "app"), tmp_path
    )
    clone.git("init", "-qb", HISTORY_BRANCH)
    commit_all(clone.root, "The record")
    branch = DataBranch(clone.repository)
    assert branch.add(snapshot(3, failed()))

    timeline = timeline_of(branch.read(), line_of(4))

    # A failure keeps its digest, or "since" would point at the day of the upgrade.
    old = replace(new := reading_of(failed()), reason="")
    assert timeline.cases["xnnpack", failed().id][1:] == [(2, old), (3, new)]
    sizes = [Reading("lowered", 4096), None, Reading("lowered", 5000), None]
    assert timeline.cases["(binaries)", "app#0"] == list(enumerate(sizes))
    assert timeline.recorded[1].conditions.trouble == "Shard 2 gave no result."
    assert sum(path.startswith("spares/") for path in branch.read().tip.entries) == 4
    reasons = [(each.first, each.end, each.reason) for each in breakages(timeline)]
    assert (2, None, "The record does not say why.") in reasons
