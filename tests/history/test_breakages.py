"""Which ranges of commits count as broken, and how each ended."""

import pytest

from bot.core.run import Gap
from bot.core.settings import Thresholds
from bot.history.breakages import breakages
from bot.history.overview import Overview
from tests.builders import bare, case, failed, run
from tests.history.records import broken_export, recorded, sha

OTHER = case("test_other")
RUNS = {
    ".": [case(), OTHER],
    "F": [failed(), OTHER],
    "E": [failed(error="Another error"), OTHER],
    "S": [bare(outcome="skipped", stage="export", error="No fake kernel"), OTHER],
    "-": [OTHER],
    "?": run(OTHER, gaps=(Gap("lost_shard", "Shard 2 gave no result."),)),
    " ": None,
}


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        (".FF.F", [(4, 1, None, "", 0), (1, 1, 3, "fixed", 1)]),
        ("F -", [(0, 0, 1, "removed", 2)]),
        (".F?F?.", [(1, 1, 5, "fixed", 2)]),
        (".?F", [(2, 2, None, "", 0), (1, 1, 2, "changed", 1)]),
        (".FE", [(2, 1, None, "", 0), (1, 1, 2, "changed", 1)]),
        ("SS.S", [(3, 1, None, "", 0)]),
        ("-?-", [(1, 1, 2, "fixed", 1)]),
    ],
)
def test_ranges(tmp_path, story, expected):
    found = breakages(recorded(tmp_path, [RUNS[each] for each in story]))
    ranges = [(b.first, b.suspects, b.end, b.ending, b.menders) for b in found]
    assert [each for each in ranges if each in expected] == expected
    assert all(found[at].is_incomplete for at, each in enumerate(ranges) if each not in expected)


def test_a_broken_export_is_one_range_in_text_and_in_json(tmp_path):
    overview = Overview(recorded(tmp_path, broken_export()), "here", "", Thresholds())
    (only,) = overview.as_data()["broken"]
    assert (only.first, only.end, len(only.cases)) == (1, 3, 2)
    assert (
        f"`export command`, `model.pte`: since `{sha(1)[:10]}` (`Change 1`), "
        f"fixed by `{sha(3)[:10]}` (`Change 3`). "
        "`export command` failed, so its cases have no result: `KeyError: 'dim'`"
    ) in [text for text, _ in overview.sentences()]
