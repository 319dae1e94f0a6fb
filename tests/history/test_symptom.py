"""Whether a commit shows the finding that a bisection follows."""

import pytest
from msgspec.structs import replace

from bot.core.compare.catalogue import KINDS
from bot.core.errors import InputError
from bot.core.run import Flow, Replay, Selection
from bot.core.settings import Settings
from bot.history.bisect.ends import CannotTell
from bot.history.bisect.symptom import IN_DECIBELS, Symptom, selection_for_pattern
from tests.builders import bare, case, comparison, failed, pte, run, undelegated

OTHER = case("test_other")
CRASH = bare(outcome="failed", stage="crash", error="Segmentation fault")
UNCOLLECTED = bare(test="operators/test_ops.py", flow="", outcome="failed", stage="collect")
MISSING = {"xnnpack": Flow(state="missing", error="ImportError: no name")}


def following(good, bad, pattern="", kind=""):
    return Symptom.worst(comparison(good, bad), Settings(), pattern, kind)


def sighting(symptom, *cases, **fields):
    return symptom.sighting(symptom.against_start(run(*cases, **fields)))[0]


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (case(), "absent"),
        (case(size=9000), "absent"),
        (failed(), "present"),
        (failed(stage="lower", error="KeyError"), "unknown"),
        (CRASH, "unknown"),
        (UNCOLLECTED, "unknown"),
        (bare(outcome="disabled"), "unknown"),
        (bare(outcome="unmeasured"), "unknown"),
        (OTHER, "unknown"),
    ],
)
def test_only_the_same_failure_counts(seen, expected):
    assert sighting(following([case(), OTHER], [failed(), OTHER]), seen) == expected


@pytest.mark.parametrize("bad", [failed(), undelegated(), case(size=9000)])
def test_a_commit_that_gave_no_result_is_never_good(bad):
    symptom = following([case(), OTHER], [bad, OTHER])
    assert sighting(symptom, flows=MISSING) == "unknown"
    assert sighting(symptom, CRASH) == "unknown"
    assert sighting(symptom, bad) == "present"


def test_a_missing_size_is_not_good():
    assert sighting(following([case()], [case(size=9000)]), case(pte=None)) == "unknown"


def test_growth_is_blamed_on_the_step_past_its_middle_and_not_past_the_threshold():
    symptom = following([case(size=2000)], [case(size=20_000)])
    seen = [sighting(symptom, case(size=size)) for size in (1000, 4000, 11_001)]
    assert seen == ["absent", "absent", "present"]


def test_another_op_is_another_finding():
    def with_portable(*ops):
        delegated = dict.fromkeys({"aten::a", "aten::b", "aten::c"} - {*ops}, 1)
        return case(delegated=delegated, undelegated=dict.fromkeys(ops, 1))

    symptom = following([with_portable()], [with_portable("aten::a")])
    assert sighting(symptom, with_portable("aten::b")) == "absent"
    assert sighting(symptom, with_portable("aten::a", "aten::b")) == "present"


def test_a_flow_must_be_missing_for_the_same_reason():
    symptom = following(run(case(), case("test_quick", seconds=-1)), run(flows=MISSING))
    assert symptom.selection.keyword == "test_quick"
    assert sighting(symptom, flows=MISSING) == "present"
    assert sighting(symptom, flows={"xnnpack": Flow(state="missing", error="Other")}) == "unknown"
    assert sighting(symptom, case("test_quick")) == "absent"


def test_a_file_that_stopped_importing_is_followed():
    symptom = following([case()], run(UNCOLLECTED))
    assert (sighting(symptom, UNCOLLECTED), sighting(symptom, case())) == ("present", "absent")


def test_it_takes_the_worst_regression_unless_told_otherwise():
    good = [case(), case("test_big"), undelegated("test_gain")]
    bad = [failed(), case("test_big", size=9000), case("test_gain")]
    assert following(good, bad).finding.kind == "new_failure"
    assert following(good, bad, "test_b*").finding.kind == "size_grew"
    gain = following(good, bad, kind="delegation_gained")
    assert gain.selection == Selection(("xnnpack",), ("operators",), "test_gain")
    assert not gain.needs_both_sides
    with pytest.raises(InputError, match=r"no regression .* choose from `delegation_gained`"):
        following(good[2:], bad[2:])


def test_outputs_are_compared_side_by_side():
    replay = Replay("forward", "digest-2048", distance_db=1, same_weights=True)
    model = case(test="models/test_net.py::test_net[xnnpack]")
    head = replace(model, pte=pte(digest="other"), replays=(replay,))
    symptom = following([model], [head], kind="output_changed")
    assert symptom.needs_both_sides


@pytest.mark.parametrize(
    ("pattern", "keyword"),
    [
        ("test_add*", "(a or b) and test_add"),
        ("operators/test_add.py::Add::test_x*_y[xnnpack-float32]#2", "(a or b) and test_x and _y"),
        ("operators/test_add.py", "(a or b) and test_add and py"),
        ("executorch/_C.so", "a or b"),
        ("test_model.pte", "a or b"),
        ("*", "a or b"),
    ],
)
def test_a_pattern_narrows_the_tests_at_the_ends(pattern, keyword):
    assert selection_for_pattern(Selection(keyword="a or b"), pattern).keyword == keyword


def test_a_harmless_change_of_outputs_is_no_share_of_a_regression():
    model = case(test="models/test_net.py::test_net[xnnpack]")

    def apart(decibels):
        replay = Replay("forward", "digest-2048", distance_db=decibels, same_weights=True)
        return replace(model, pte=pte(digest="other"), replays=(replay,))

    symptom = following([model], [apart(-6)])
    assert [sighting(symptom, apart(each)) for each in (40, -6)] == ["absent", "present"]
    assert not symptom.found_in(comparison([model], [apart(40)]))


def test_each_finding_in_decibels_is_known_as_such():
    assert set(IN_DECIBELS) <= KINDS.keys()


@pytest.mark.parametrize(
    ("good", "bad", "pattern", "cure"),
    [
        (case(), undelegated("test_renamed"), "", "Move BAD back"),
        (case(), undelegated("test_renamed"), "test_renamed", "Move GOOD on"),
        (CRASH, case(), "", "Move GOOD to"),
        (case(), CRASH, "", "Move BAD back"),
        (CRASH, CRASH, "test_add", "Move both"),
    ],
)
def test_an_end_that_hides_the_case_is_named(good, bad, pattern, cure):
    with pytest.raises(CannotTell, match=cure):
        following([good, OTHER], [bad, OTHER], pattern, "delegation_lost")
