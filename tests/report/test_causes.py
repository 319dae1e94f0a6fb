from bot.core.run import Fallback
from bot.report.summary.causes import causes
from tests.builders import ADD, case, comparison, failed, pte, run, undelegated

NAMES = [f"test_{number}" for number in range(14)]


def titles(base, head):
    return [cause.title for cause in causes(comparison(base, head))]


def test_failures_share_an_error_whatever_their_numbers():
    head = [
        failed(name, stage="run", error=f"Error: bad node {at}") for at, name in enumerate(NAMES)
    ]
    assert titles([*map(case, NAMES), case()], [*head, failed()]) == [
        "14 failures share this error",
        "A new failure in 1 case",
    ]


def test_padding_everywhere():
    padded = pte(6144, parts=pte().parts | {"padding": 4096})
    [cause] = causes(comparison(map(case, NAMES), [case(name, pte=padded) for name in NAMES]))
    assert (cause.title, cause.detail) == (
        "Every PTE gained padding",
        "largest change +4.0 KiB (+200%)",
    )


def test_duplicated_weights():
    before = pte(4096, parts={"weights": 4096})
    after = pte(8192, parts={"weights": 8192}, duplicate_bytes=4096)
    [cause] = causes(comparison([case(pte=before)], [case(pte=after)]))
    assert cause.title == "1 PTE gained duplicated weights"
    assert cause.detail.endswith("weights, of which 4.0 KiB are duplicates")


def test_an_op_is_a_cause_and_its_quantize_ops_are_not():
    ops = {ADD: 1, "quantized_decomposed::dequantize_per_tensor": 2}
    base = [case(name, delegated=ops) for name in NAMES]
    head = [case(name, delegated={}, undelegated=ops) for name in NAMES]
    assert titles(base, head) == [f"`{ADD}` fell back in 14 cases"]


def test_the_reason_is_that_of_the_node_that_newly_fell_back():
    old = Fallback(ADD, "old reason", "m.py:1: a + b", 3)
    base = case(undelegated={ADD: 3}, fallbacks=(old,))

    def reason(new):
        head = case(delegated={}, undelegated={ADD: 4}, fallbacks=(old, new))
        return causes(comparison([base], [head]))[0].detail

    assert reason(Fallback(ADD, "no alpha", "m.py:2: c + d")) == "`no alpha`, at `m.py:2: c + d`"
    assert reason(Fallback(ADD)) == "the partitioner gave no reason"


def test_a_test_named_like_a_flow_is_a_case():
    base, head = (run(make(test="flow:x", flow="x#0"), flows={}) for make in (case, failed))
    assert titles(base, head) == ["A new failure in 1 case"]


def test_a_gain_comes_before_the_growth_that_it_explains():
    assert titles([undelegated()], [case(size=9000)])[0] == f"`{ADD}` is newly delegated in 1 case"


def test_regressions_come_first():
    base = [failed("a"), case("b"), case("c"), case("d")]
    head = [failed("a"), case("b", size=2000), undelegated("c"), failed("d")]
    assert [cause.kind.name for cause in causes(comparison(base, head))] == [
        "new_failure",
        "delegation_lost",
        "kernels_linked",
        "size_shrank",
        "broken_trunk",
    ]


def test_a_new_case_that_fails_comes_before_harmless_changes():
    head = [case(size=2000), *map(case, NAMES), failed("new")]
    ranked = causes(comparison([case()], head))
    assert [(cause.kind.name, cause.kind.rows == "failures") for cause in ranked] == [
        ("added", True),
        ("size_shrank", False),
        ("added", False),
    ]


def test_unrelated_mismatches_do_not_share_a_line():
    ops = {"a": "aten::abs", "b": "aten::abs", "c": "aten::mul", "d": "aten::mean"}
    base, head = (
        [make(name, delegated={op: 1}) for name, op in ops.items()] for make in (case, failed)
    )
    assert sorted(len(cause.pairs) for cause in causes(comparison(base, head))) == [1, 1, 2]
