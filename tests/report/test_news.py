"""What a comment says of the bytes, of new delegation, and of a narrowed run."""

import pytest
from msgspec.structs import replace

from bot.core.binary import Unread
from bot.core.run import Diagnosis, Gap, GraphLine, Selection
from bot.history.badge import render_badge
from bot.history.entries import reading_of
from bot.measure.reuse.results import carried_over
from bot.measure.reuse.rules import Reuse
from bot.report.summary.causes import causes
from bot.report.summary.sameness import sameness
from tests.builders import (
    ADD,
    HEAD_COMMIT,
    bare,
    case,
    comparison,
    failed,
    kinds,
    pte,
    run,
    undelegated,
)
from tests.history.records import recorded
from tests.report.comments import comment, visible

A, B = case("a"), case("b")
ONE_IS = "The 1 compared PTE is byte-identical."


@pytest.mark.parametrize(
    ("head", "said"),
    [
        ([A, B], "All 2 PTEs are byte-identical."),
        ([A, case("b", pte=pte(digest="other"))], "1 of 2 PTEs differs."),
        ([A, case("b", pte=pte(digest=""))], f"{ONE_IS} Not compared: 1 with no digest."),
        ([A, bare("b", outcome="failed")], f"{ONE_IS} Not compared: 1 on one side only."),
        (
            [A, case("b", outcome="failed", reruns=("passed",))],
            f"{ONE_IS} Not compared: 1 from a flaky test.",
        ),
        ([A, case("c")], f"{ONE_IS} Not compared: 2 on one side only."),
        (run(A, B, gaps=(Gap("lost_shard", ""),)), "All 2 compared PTEs are byte-identical."),
        (
            run(A, B, unread={"w.ptd": Unread(9, "cut off")}),
            "All 2 compared PTEs are byte-identical. Not compared: 1 that could not be read.",
        ),
    ],
)
def test_only_compared_bytes_are_called_identical(head, said):
    assert f"\n{said}\n" in visible(comment([A, B], head))


def test_a_result_that_came_from_the_other_side_is_not_compared_with_it():
    base = run(A, B)
    head = carried_over(base, run(commit=HEAD_COMMIT), Reuse(), "why")
    assert sameness(comparison(base, head)) == sameness(comparison(head, base)) == ""
    assert sameness(comparison(base, replace(head, cases=(A, head.cases[1])))) == (
        f"{ONE_IS} Not compared: 1 reused without being built again."
    )
    cached = carried_over(run(A, B, commit=HEAD_COMMIT), run(commit=HEAD_COMMIT), Reuse(), "why")
    assert sameness(comparison(base, cached)) == "All 2 PTEs are byte-identical."


def test_every_new_op_and_its_dtype_stay_in_view_beside_a_regression():
    ops = [f"aten::op{number}" for number in range(9)]

    def graph(kind, op):
        return GraphLine(kind, op, "bfloat16"), GraphLine("portable", op, "int64")

    base = [undelegated(op, undelegated={op: 2}, graph=graph("portable", op)) for op in ops]
    head = [
        case(op, delegated={op: 1}, undelegated={op: 1}, graph=graph("delegated", op)) for op in ops
    ]
    text = visible(comment([*base, case()], [*head, failed()]))
    for op in ops:
        assert f"| `{op}` | `{op}[xnnpack]` | `bfloat16` |" in text


def test_the_verdict_leads_the_heading_and_a_narrowed_run_says_so():
    flows = ("a", "b", "c", "d")
    selection = Selection(flows, ("composites", "operators"), "conv")
    base, head = (
        run(*(case(flow=flow, delegate_kernels={"k": n}) for flow in flows), selection=selection)
        for n in (1, 2)
    )
    heading, provenance, _, limits, *_ = comment(base, head).splitlines()
    assert heading == "## ❌ Dr. PTE: 4 Models Run More Kernels"
    assert "4 cases on `a`, `b`, `c`, `d` · binaries" in provenance
    assert limits == "**Narrowed to the tests that match `conv`, with no search**"


def test_a_teams_narrowed_run_had_no_search_to_lose():
    side = run(case(), selection=Selection(("xnnpack",), (), "conv", tests=("tests/models",)))
    assert "**Narrowed to the tests that match `conv`**" in comment(side, side)


def raised(name, error, line=40, **fields):
    diagnosis = Diagnosis(f"backends/xnnpack/visitor.py:{line}")
    return failed(
        name, stage="lower", error=f"RuntimeError: {error}", diagnosis=diagnosis, **fields
    )


def test_one_line_that_names_three_nodes_is_one_cause():
    nodes = ["aten_add_tensor", "aten_mul_tensor_1", "x"]
    head = [raised(node, f"No value for {node}, in torch.float32") for node in nodes]
    head += [raised("line", "No value for x, in torch.float32", line=90)]
    head += [raised("dtype", "No value for x, in torch.int8"), raised("words", "No rank")]
    first, *rest = causes(comparison(map(case, [*nodes, "line", "dtype", "words"]), head))
    assert [len(cause.pairs) for cause in (first, *rest)] == [3, 1, 1, 1]
    assert first.detail.endswith("The others name `aten_mul_tensor`, `x`")


def test_a_failure_at_another_node_is_not_excused():
    old, new = (raised("a", f"No value for {node}") for node in ("x", "y"))
    assert kinds(comparison([old], [new])) == ["changed_failure"]
    flaky = (replace(each, reruns=("passed", "failed")) for each in (old, new))
    assert kinds(comparison(*([each] for each in flaky))) == ["new_failure"]


EDGES = {"quantized_decomposed::quantize_per_tensor": 1}
QUANTIZED = case(undelegated=EDGES, graph=(GraphLine("edge", *EDGES), GraphLine("delegated", ADD)))


def test_quantizing_at_the_edge_is_no_fallback_and_an_older_run_makes_no_step(tmp_path):
    older = replace(QUANTIZED, graph=None)
    for base, expected in ((QUANTIZED, 0), (older, 1)):
        report = comparison([base], [QUANTIZED]).report
        assert report.base.undelegated_ops == report.head.undelegated_ops == expected
        assert report.verdict == "clean"
    assert reading_of(QUANTIZED).portable == reading_of(older).portable
    assert "100% delegated" in render_badge(
        recorded(tmp_path, [[older], [QUANTIZED]]), is_behind=False
    )


def test_an_edge_op_is_lost_only_if_a_delegate_had_it():
    had = case(delegated={ADD: 1, **EDGES}, graph=())
    assert kinds(comparison([had], [QUANTIZED])) == ["delegation_lost"]
    other = case(delegated={"aten::sub.Tensor": 1}, graph=(), fingerprint="float")
    assert kinds(comparison([other], [QUANTIZED])) == []


def test_an_op_that_enters_a_delegate_under_another_name_shows_that_name():
    base = undelegated(op="aten::addmm", graph=())
    linear = GraphLine("delegated", "aten::linear", "int8")
    head = case(delegated={linear.name: 1}, graph=(linear,))
    assert "| `int8, as aten::linear` |" in comment([base], [head])
