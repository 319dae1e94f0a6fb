"""What the comment takes from the record."""

import pytest
from msgspec.structs import replace

from bot.core.binary import Binary
from bot.core.run import Failure, Gap
from bot.core.settings import Thresholds
from bot.history.trunk_context import with_history
from bot.report.text.comment import render_comment
from tests.builders import HEAD_COMMIT, case, comparison, failed, run
from tests.history.records import DAY, recorded, sha

FLAKED = case(reruns=("failed",), rerun_failures=(Failure("compare", "Output 0 does not match"),))
LOST = run(case("test_other"), gaps=(Gap("lost_shard", "Shard 2 gave no result."),))


def told(folder, trunk, base, head, **line):
    plain = comparison(base, head)
    found = with_history(plain, recorded(folder, trunk, **line), Thresholds())
    # Nothing but words may differ.
    findings = tuple(replace(each, history="") for each in found.report.findings)
    assert replace(found.report, findings=findings, notes=plain.report.notes) == plain.report
    return render_comment(found)


@pytest.mark.parametrize(
    ("trunk", "words"),
    [
        ([[case()], [failed()], LOST, [failed()]], f"since `{sha(1)[:10]}` (`Change 1`)\n"),
        ([[failed(error="Other")], [failed()]], f"since `{sha(1)[:10]}` (`Change 1`)\n"),
        ([[case()], None, LOST, [failed()]], f"since one of the 3 commits up to `{sha(3)[:10]}`"),
        ([[failed()], [failed()]], f"since `{sha(0)[:10]}` (`Change 0`) or earlier"),
        ([[failed()], [case()]], "delegated\n"),
    ],
)
def test_broken_trunk_says_since_when(tmp_path, trunk, words):
    assert words in told(tmp_path, trunk, [failed()], [failed()])


def test_a_rename_does_not_reset_since_when(tmp_path):
    old, new = (failed(name, fingerprint="same") for name in ("test_old", "test_new"))
    trunk = [[case("test_old", fingerprint="same")], [old], [new]]
    assert f"since `{sha(1)[:10]}`" in told(tmp_path, trunk, [new], [new])


def test_a_commit_subject_stays_text(tmp_path):
    subject = "` @team <img src=x> #1 | {}"
    comment = told(tmp_path, [[case()], [failed()]], [failed()], [failed()], subject=subject)
    assert "(`' @team <img src=x> #1 | 1`)" in comment


def test_a_flake_shows_its_recent_rate(tmp_path):
    trunk = [[FLAKED], [FLAKED], [case()], [FLAKED], LOST, [case()]]
    comment = told(tmp_path, trunk, [case()], [failed(reruns=("passed",))], seconds_apart=9 * DAY)
    assert "flaked on 1 of 3 trunk commits in 30 days" in comment


def test_a_flaky_past_does_not_excuse_a_failure_that_recurs(tmp_path):
    comment = told(tmp_path, [[FLAKED], [FLAKED]], [case()], [failed(reruns=("failed",))])
    assert "1 New Failure" in comment and "flak" not in comment.lower()


@pytest.mark.parametrize(
    ("sizes", "head", "days_apart", "has_crept"),
    [
        ([3000, 3400, 3800], 4200, 1, True),
        ([3000, 3400, 3800], 3900, 1, False),  # still within the thresholds
        ([3000, 3400, 3800, 4200], 4200, 1, False),  # this PR does not grow it
        ([3000, 3400, 3800], 4200, 40, False),  # too long ago
        ([3000, 9000], 9016, 1, False),  # one step, which was told
        ([3000, 3016], 9000, 1, False),  # this PR's own doing
    ],
)
def test_creep_is_told_to_a_pr_that_adds_to_it(tmp_path, sizes, head, days_apart, has_crept):
    trunk = [[case(size=size)] for size in sizes]
    comment = told(tmp_path, trunk, trunk[-1], [case(size=head)], seconds_apart=days_apart * DAY)
    assert ("has crept" in comment) == has_crept
    assert ("2.9 KiB → 4.1 KiB, +1.2 KiB (+40%), over 2 steps" in comment) == has_crept


def test_a_binary_creeps_too(tmp_path):
    *trunk, head = (
        run(case(), binaries={"app": Binary(size, "", {".text": size})})
        for size in (3000, 3600, 4200)
    )
    assert "`app` has crept" in told(tmp_path, trunk, trunk[-1], replace(head, commit=HEAD_COMMIT))
