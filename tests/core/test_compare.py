import msgspec
import pytest

from bot.core.report import Report
from bot.core.run import Failure
from tests.builders import ADD, bare, case, comparison, failed, kinds, pte, undelegated

STEADY = [case(f"test_steady_{number}") for number in range(3)]
SKIPPED = bare(outcome="skipped", stage="export", error="cannot export")
DISABLED = bare(outcome="disabled")
LOWERING_FAILED = bare(outcome="failed", stage="lower", error="boom")
MISMATCHED_ONCE = case(
    reruns=("failed",), rerun_failures=(Failure("compare", failed().error, 0.2),)
)


def judged(base, head, **settings):
    """Beside cases that pass, so that no flow is mostly broken."""
    compared = comparison([*STEADY, *base], [*STEADY, *head], **settings)
    return compared.report.verdict, kinds(compared)


@pytest.mark.parametrize(
    ("base", "head", "verdict", "found"),
    [
        (case(), case(), "clean", []),
        (case(), case(pte=pte(digest="other")), "clean", []),
        (case(), failed(), "regressed", ["new_failure"]),
        (case(), bare(outcome="failed", stage="crash"), "regressed", ["new_failure"]),
        (case(), SKIPPED, "regressed", ["newly_skipped"]),
        (case(), DISABLED, "changed", ["disabled"]),
        (case(), bare(outcome="unmeasured"), "inconclusive", []),
        (case(), case(outcome="lowered"), "regressed", ["new_failure"]),
        (undelegated(), undelegated(outcome="no_kernel"), "regressed", ["new_failure"]),
        (undelegated(outcome="no_kernel"), undelegated(), "changed", ["fixed"]),
        (case(outcome="lowered"), failed(), "regressed", ["new_failure"]),
        (failed(), failed(), "clean", ["broken_trunk"]),
        (failed(), case(), "changed", ["fixed"]),
        (failed(), failed(stage="run"), "changed", ["changed_failure"]),
        (failed(), failed(error="Shapes differ"), "changed", ["changed_failure"]),
        (failed(max_error=0.2), failed(max_error=90.0), "changed", ["changed_failure"]),
        (failed(), SKIPPED, "regressed", ["changed_failure"]),
        (failed(), LOWERING_FAILED, "regressed", ["changed_failure"]),
        (LOWERING_FAILED, failed(), "changed", ["changed_failure"]),
        (LOWERING_FAILED, SKIPPED, "changed", ["changed_failure"]),
        (failed(), case(outcome="lowered"), "changed", ["changed_failure"]),
        (failed(), case(outcome="no_kernel"), "changed", ["changed_failure"]),
        (LOWERING_FAILED, case(outcome="lowered"), "changed", ["fixed"]),
        (failed(), DISABLED, "changed", ["disabled"]),
        (SKIPPED, SKIPPED, "clean", []),
        (SKIPPED, case(), "changed", ["fixed"]),
        (SKIPPED, failed(), "regressed", ["new_failure"]),
        (DISABLED, DISABLED, "clean", []),
        (DISABLED, case(), "changed", ["added"]),
        (DISABLED, failed(), "regressed", ["new_failure"]),
        (bare(outcome="unmeasured"), failed(), "inconclusive", ["unmatched_failure"]),
    ],
)
def test_outcomes(base, head, verdict, found):
    assert judged([base], [head]) == (verdict, found)


@pytest.mark.parametrize(
    ("base", "head", "kind"),
    [
        (case(), failed(reruns=("passed", "passed")), "flaky"),
        (case(), failed(reruns=("passed", "failed")), "new_failure"),
        (case(), failed(reruns=("unmeasured",)), "new_failure"),
        (case(), failed(reruns=("skipped",)), "new_failure"),
        (MISMATCHED_ONCE, failed(reruns=("failed", "passed")), "flaky"),
        (MISMATCHED_ONCE, failed(reruns=("failed", "failed")), "new_failure"),
        (MISMATCHED_ONCE, failed(), "new_failure"),
        (MISMATCHED_ONCE, failed(stage="run", reruns=("failed", "passed")), "new_failure"),
        (MISMATCHED_ONCE, failed(max_error=90.0, reruns=("failed", "passed")), "new_failure"),
        (failed(reruns=("passed",)), failed(reruns=("failed",)), "new_failure"),
        (failed(stage="crash", reruns=("passed",)), failed(stage="lower"), "new_failure"),
        (case(), MISMATCHED_ONCE, "flaky"),
        (case(), bare(outcome="skipped", reruns=("passed",)), "flaky"),
        (case(), bare(outcome="skipped", reruns=("skipped", "passed")), "newly_skipped"),
        (failed(reruns=("passed",)), case(), "flaky"),
    ],
)
def test_reruns(base, head, kind):
    assert judged([base], [head])[1] == [kind]


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("at /tmp/a1/x.py:12 0x7f00aa11", "at /tmp/b2/x.py:14 0x7f00bb22", "broken_trunk"),
        ("node add_1 is off by 0.25", "node add_2 is off by 0.31", "broken_trunk"),
        ("error: 0x:12", "error: 0x:14", "changed_failure"),
        ("failed with error 0x12", "failed with error 0x14", "changed_failure"),
    ],
)
def test_only_noise_is_ignored_in_an_error(before, after, kind):
    assert judged([failed(error=before)], [failed(error=after)])[1] == [kind]


def shapes(*fingerprints, **last):
    cases = [case(index=at, fingerprint=name) for at, name in enumerate(fingerprints)]
    return [*cases[:-1], msgspec.structs.replace(cases[-1], **last)]


def pairs(compared):
    return [
        (pair.base and pair.base.fingerprint, pair.head and pair.head.fingerprint)
        for pair in compared.pairs
    ]


def test_an_inserted_lowering_shifts_nothing():
    compared = comparison(shapes("a", "b"), shapes("new", "a", "b", outcome="failed"))
    assert pairs(compared) == [(None, "new"), ("a", "a"), ("b", "b")]
    assert [(each.kind, each.case[-2:]) for each in compared.report.findings] == [
        ("added", "#0"),
        ("new_failure", "#2"),
    ]


def test_a_changed_model_is_compared_even_after_an_insertion():
    compared = comparison(shapes("a", "b"), shapes("new", "a", "b2", pte=pte(9000)))
    assert pairs(compared)[2] == ("b", "b2")
    assert compared.report.findings[1].kind == "size_grew"
    assert compared.report.findings[1].model_changed


def test_repeated_graphs_keep_their_order():
    compared = comparison(shapes("a", "a", pte=pte(9000)), shapes("x", "a", "a", pte=pte(9000)))
    assert kinds(compared) == ["added"]


def test_a_removed_lowering_has_the_bases_id():
    [finding] = comparison(shapes("a", "b", "c"), shapes("a", "c")).report.findings
    assert (finding.kind, finding.case[-2:]) == ("removed", "#1")


def test_cases_after_a_failure_are_not_reached():
    assert judged([case(), case(index=1)], [failed()])[1] == ["new_failure", "not_reached"]
    assert judged([case(), case(index=1)], [DISABLED])[1] == ["disabled", "not_reached"]


def test_newly_reached_cases_are_not_added_but_a_failure_is_listed():
    head = [case(), case(index=1), failed(index=2)]
    assert judged([failed()], head) == ("changed", ["fixed", "unmatched_failure"])


def test_a_test_that_fails_after_its_last_lowering():
    broken = [case(), bare(index=1, outcome="failed", stage="test", error="assert 1 == 2")]
    assert judged([case()], broken) == ("regressed", ["new_failure"])
    assert judged(broken, [case()]) == ("changed", ["fixed"])


def test_a_new_test_that_fails_is_added():
    assert judged([], [failed()]) == ("changed", ["added"])


def test_unstable_cases_never_regress():
    assert judged([case()], [failed(size=90_000)], unstable=("test_add",)) == (
        "changed",
        ["flaky", "size_grew"],
    )
    assert judged([case()], [failed()], unstable=("test_ad",))[0] == "regressed"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (4000, 4096, "changed"),
        (4096, 4097, "regressed"),
        (5000, 5001, "regressed"),
        (5000, 5000, "clean"),
        (5000, 4500, "changed"),
        (None, 5000, "regressed"),
    ],
)
def test_a_budget_fails_a_pr_that_crosses_or_worsens_it(before, after, verdict):
    base = [case(size=before)] if before else []
    result, found = judged(base, [case(size=after)], budgets={"test_add": "4 KiB"})
    assert (result, "over_budget" in found) == (verdict, verdict == "regressed")


def test_the_most_specific_budget_applies_and_an_unused_one_is_said():
    budgets = {"*": 100, "test_add": 4096, "test_typo": 1}
    compared = comparison([case()], [case(size=2050)], budgets=budgets)
    assert kinds(compared) == ["size_grew"]
    assert compared.report.notes == ("No case matches the budget for `test_typo`.",)


def test_totals_add_matched_pairs_only():
    report = comparison([case(), case("gone", size=10**6)], [case(), case("new")]).report
    assert (report.base.pte_bytes, report.head.pte_bytes) == (2048, 2048)
    assert (report.base.delegated_ops, report.head.delegated_ops) == (1, 1)


def test_the_report_is_the_json_of_the_contract():
    report = comparison([case()], [undelegated(size=4096)]).report
    data = msgspec.json.decode(msgspec.json.encode(report))
    assert (data["schema"], data["verdict"]) == (1, "regressed")
    lost, grew = data["findings"][:2]
    assert (lost["kind"], lost["case"], lost["ops"]) == ("delegation_lost", case().id, {ADD: 1})
    assert (grew["base_bytes"], grew["head_bytes"]) == (2048, 4096)
    assert msgspec.convert(data, Report) == report


def test_a_test_that_moves_to_another_file_is_still_compared():
    moved = "operators/test_moved.py::test_add[xnnpack]"
    assert judged([case()], [case(test=moved)]) == ("clean", [])
    assert judged([case()], [failed(test=moved)]) == ("regressed", ["new_failure"])
    assert judged([case()], [failed(test=moved, fingerprint="other")])[1] == ["added", "removed"]
    assert judged([case()], [case(), failed(test=moved)])[1] == ["added"]
