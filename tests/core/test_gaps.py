import pytest
from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.run import Flow, Gap, Selection, Shard, Sources
from bot.core.settings import Settings
from tests.builders import (
    ENVIRONMENT,
    bare,
    case,
    comparison,
    failed,
    gap_kinds,
    kinds,
    run,
    undelegated,
)

ONE, TWO = run(case()), run(case(), case("test_other"))
UNIMPORTABLE = Flow("xnnpack", "missing", "ImportError: cannot register the backend")
UNCOLLECTED = bare(test="operators/test_ops.py", flow="", outcome="failed", stage="collect")
ELSEWHERE = case(test="operators/test_more.py::test_more[xnnpack]")


def result(base, head):
    compared = comparison(base, head)
    return compared.report.verdict, kinds(compared), gap_kinds(compared)


def test_a_flow_that_the_pr_breaks_is_one_new_failure():
    report = comparison(TWO, run(flows={"xnnpack": UNIMPORTABLE})).report
    assert report.verdict == "regressed"
    assert [(each.kind, each.case) for each in report.findings] == [("new_failure", "flow:xnnpack")]


def test_a_flow_missing_on_both_sides():
    both = run(case(), flows={"xnnpack": Flow("xnnpack"), "qnn": Flow(state="missing")})
    assert result(both, both) == ("inconclusive", [], ["flow_missing"])


def test_a_new_flow():
    base = run(flows={"xnnpack": Flow(state="missing")})
    assert result(base, run(case(), failed("b"))) == ("changed", ["added", "added"], [])


def test_a_base_that_did_not_import_excuses_no_failure():
    base = run(flows={"xnnpack": UNIMPORTABLE})
    assert result(base, run(case(), failed("b")))[:2] == ("regressed", ["added", "new_failure"])


def test_a_lost_runtime():
    head = run(undelegated(), flows={"xnnpack": Flow("xnnpack", "lowered_only")})
    assert result([undelegated()], head) == ("regressed", ["new_failure"], [])


def test_a_lost_runtime_is_named():
    unrun = case(outcome="lowered", error="the runtime lacks XnnpackBackend")
    head = run(unrun, flows={"xnnpack": Flow("xnnpack", "lowered_only")})
    details = [finding.detail for finding in comparison([case()], head).report.findings]
    assert "its cases no longer run: `the runtime lacks XnnpackBackend`" in details


@pytest.mark.parametrize("error", ["", "the smoke case failed"])
def test_a_smoke_case_that_never_reached_the_runtime_says_nothing_of_it(error):
    absent = run(case(outcome="lowered"), flows={"xnnpack": Flow(state="lowered_only")})
    untried = replace(absent, flows={"xnnpack": Flow(error=error)})
    assert result(absent, untried)[1] == result(untried, absent)[1] == []
    assert comparison(absent, untried).report.lowered_only == ("xnnpack",)
    assert result(absent, ONE)[1] == ["added"]


def test_an_export_command_that_fails():
    works = run(case(test="out/model.pte", flow="export", outcome="lowered"))
    broken = replace(works, cases=(replace(UNCOLLECTED, test="export command"),))
    assert result(works, broken)[:2] == ("regressed", ["new_failure", "not_reached"])
    assert result(broken, works)[:2] == ("inconclusive", ["fixed"])


def test_collection_errors():
    fine, broken = [case(), ELSEWHERE], [UNCOLLECTED, ELSEWHERE]
    assert result(fine, broken) == ("regressed", ["new_failure", "not_reached"], [])
    assert result(broken, broken) == ("inconclusive", ["broken_trunk"], ["not_collected"])
    assert result(broken, fine) == ("changed", ["fixed"], [])
    assert result([ELSEWHERE], broken)[0] == "regressed"


@pytest.mark.parametrize(
    ("base", "head", "gap"),
    [
        (run(), run(), "nothing_compared"),
        (ONE, run(), "empty"),
        (ONE, run(case("other")), "nothing_compared"),
        (ONE, run(case(), seed=1), "seed"),
        (ONE, run(case(), flows={"xnnpack": Flow(error="boom")}), "smoke_failed"),
        (ONE, run(case(pte=None)), "size_missing"),
        (run(case(pte=None)), run(case(pte=None)), "size_missing"),
        (ONE, run(case(delegated=None)), "delegation_missing"),
        (run(failed()), run(failed()), "mostly_broken"),
        (run(bare(outcome="skipped")), run(bare(outcome="skipped")), "mostly_broken"),
        (run(bare(outcome="disabled")), run(bare(outcome="disabled")), "all_disabled"),
        (run(case(), shard=Shard(1, 2)), run(case(), shard=Shard(1, 2)), "lone_shard"),
    ],
)
def test_what_was_not_measured_is_inconclusive(base, head, gap):
    verdict, _, gaps = result(base, head)
    assert verdict == "inconclusive"
    assert gap in gaps


@pytest.mark.parametrize(
    "each",
    [bare(outcome="passed", ended_test=False), undelegated(outcome="no_kernel", pte=None)],
    ids=["lowers nothing", "cannot be serialized"],
)
def test_a_case_that_has_no_pte_by_nature_is_no_gap(each):
    assert result([each], [each]) == ("clean", [], [])


@pytest.mark.parametrize(
    "partial",
    [
        run(case(), gaps=(Gap("lost_shard", "Shard 2 gave no result."),)),
        run(case(), shard=Shard(1, 2)),
        run(case(), bare("test_other", outcome="unmeasured")),
    ],
)
def test_an_incomplete_run_neither_removes_nor_adds(partial):
    whole = run(*TWO.cases, case("test_other", 1))
    assert result(whole, partial)[:2] == result(partial, whole)[:2] == ("inconclusive", [])


def test_a_regression_outranks_a_gap():
    assert result(ONE, run(failed(), seed=1)) == ("regressed", ["new_failure"], ["seed"])


def test_a_filter_removes_nothing():
    filtered = run(case(), selection=Selection(("xnnpack",), ("operators",), "add"))
    assert result(TWO, filtered) == ("clean", [], [])
    assert "leaves out 1 case" in comparison(TWO, filtered).report.notes[0]
    assert result(filtered, TWO) == ("inconclusive", [], ["no_base_result"])
    assert result(TWO, ONE) == ("changed", ["removed"], [])


def upstream(*cases):
    return run(*cases, origin="upstream", seed=None, commit="")


def test_upstream_cannot_prove_a_test_removed():
    compared = comparison(upstream(*TWO.cases), upstream(case()))
    assert (kinds(compared), gap_kinds(compared)) == ([], ["no_head_result"])
    assert "cannot prove a failure new" in compared.report.notes[0]


def test_upstreams_undelegated_pass_fixes_nothing():
    assert result(upstream(failed(stage="run")), upstream(undelegated(pte=None))) == (
        "regressed",
        ["changed_failure", "delegation_lost"],
        [],
    )


def test_a_graph_that_only_now_serializes_is_no_gap():
    sized, unsized = (run(undelegated(outcome="no_kernel", **each)) for each in ({}, {"pte": None}))
    assert result(unsized, sized)[2] == []
    assert result(sized, unsized)[2] == ["size_missing"]


def test_upstream_explains_a_missing_size_only_by_delegation():
    assert result(upstream(case()), upstream(case(pte=None)))[2] == ["size_missing"]
    assert result(upstream(undelegated(pte=None)), upstream(case()))[2] == []


def with_sources(version, backend, built, **changed):
    digests = {field: dict.fromkeys(names, version) for field, names in changed.items()}
    flows = {"flow": Flow(backend, built=built)}
    return run(case(flow="flow"), flows=flows, sources=Sources(**digests))


@pytest.mark.parametrize(
    ("backend", "folder", "built", "gaps"),
    [
        ("xnnpack", "core", (False, False), ["native_not_built"]),
        ("xnnpack", "core", (False, True), ["native_not_built"]),
        ("xnnpack", "core", (True, True), []),
        ("xnnpack", "xnnpack", (False, False), ["native_not_built"]),
        ("xnnpack", "arm", (False, False), []),
        ("qnn", "qualcomm", (False, False), ["native_not_built"]),
        ("coreml", "apple", (False, False), ["native_not_built"]),
        ("cortex_m", "arm", (False, False), ["native_not_built"]),
        ("webgpu", "vulkan", (False, False), ["native_not_built"]),
    ],
)
def test_native_changes(backend, folder, built, gaps):
    base = with_sources("old", backend, built[0], native=[folder])
    head = with_sources("new", backend, built[1], native=[folder])
    assert gap_kinds(compare(base, head, Settings(build="make"))) == gaps
    report = comparison(base, head).report
    assert ([each.kind for each in report.not_compiled], report.gaps) == (gaps, ())
    assert report.verdict == ("uncovered" if gaps else "clean")


def test_other_backends_and_changed_suppliers_are_named():
    changed = {"backends": ["arm", "xnnpack", "test"], "suppliers": ["kernels"]}
    base, head = (with_sources(version, "xnnpack", False, **changed) for version in "ab")
    report = comparison(base, head).report
    assert (report.verdict, report.unmeasured_backends) == ("clean", ("arm",))
    assert list(report.caveats) == ["kernels"]


def test_versions_and_reuse_are_noted():
    head = run(case(), environment=replace(ENVIRONMENT, torch="2.15.0"), reused="nothing changed")
    assert comparison(ONE, head).report.notes == (
        "The sides differ in torch: `2.14.1` → `2.15.0`.",
        "Head reused: nothing changed",
    )


def test_a_pr_that_disables_a_whole_flow_is_inconclusive():
    off = [bare(name, outcome="disabled") for name in ("test_add", "test_other")]
    assert result(TWO, off) == ("inconclusive", ["disabled", "disabled"], ["all_disabled"])
    assert result(TWO, [case(), off[1]]) == ("changed", ["disabled"], [])


def test_disabling_what_passes_leaves_a_flow_mostly_broken():
    base = [failed(), case("a"), case("b")]
    head = [failed(), *(bare(name, outcome="disabled") for name in "ab")]
    assert result(base, head)[2] == ["mostly_broken"]


@pytest.mark.parametrize("outcome", ["failed", "skipped"])
@pytest.mark.parametrize("count", [1, 40])
def test_a_broken_case_that_an_upstream_base_lacks(count, outcome):
    common = [case(f"test_{number}") for number in range(60)]
    more = [failed(f"test_more_{number}", outcome=outcome) for number in range(count)]
    compared = comparison(run(*common, origin="upstream"), run(*common, *more, origin="upstream"))
    assert (compared.report.verdict, gap_kinds(compared)) == ("inconclusive", ["no_base_result"])
