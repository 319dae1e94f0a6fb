"""The rules about builds, binaries and kernels, on small Runs."""

import pytest
from msgspec.structs import replace

from bot.core.binary import Binary
from bot.core.compare.comparison import compare
from bot.core.run import ChangedSources, Flow, Replay, Sources
from bot.core.settings import FlowSettings, Settings
from bot.diff.native import native_area
from bot.history.bisect.ends import CannotTell, nothing_to_seek
from bot.report.text.comment import render_comment
from tests.builders import ENVIRONMENT, case, failed, kinds, run, undelegated
from tests.report.comments import visible

BUILT = {"xnnpack": Flow("xnnpack", built=True)}


def test_the_list_of_sources_is_native_code():
    assert native_area("shim_et/xplat/executorch/build/build_variables.bzl", "") == "core"
    assert native_area("kernels/portable/targets.bzl", "") is None


def test_the_first_binary_is_news_and_names_its_symbols():
    library = Binary(9000, "", {".text": 9000}, {"table": 9000})
    compared = compare(run(case()), run(case(), binaries={"libop.so": library}), Settings())
    assert [(f.kind, f.ops) for f in compared.report.findings] == [("binary_grew", {"table": 9000})]


def test_a_kernels_file_counts_as_run_only_if_a_case_called_it():
    files = dict.fromkeys(
        ["kernels/portable/cpu/op_add.cpp", "kernels/portable/cpu/op_floor.cpp"], ""
    )
    base = run(undelegated(), flows=BUILT)
    head = replace(
        base,
        changes=dict.fromkeys(files, ("",)),
        changed_sources=ChangedSources({"core": tuple(files)}),
    )
    coverage = compare(base, head, Settings()).report.coverage
    assert (coverage.run, coverage.not_run) == (1, ("kernels/portable/cpu/op_floor.cpp",))


@pytest.mark.parametrize(("head_ms", "found"), [(0.013, []), (0.02, ["slower"])])
def test_a_short_call_is_slower_once_it_takes_twice_as_long(head_ms, found):
    replay = Replay("forward", "digest-2048", base_ms=0.008, head_ms=head_ms, noise_percent=2)
    assert kinds(compare(run(case()), run(case(replays=(replay,))), Settings())) == found


def test_a_build_that_fails_on_the_head_is_all_that_is_said():
    failed = {"xnnpack": Flow(state="missing", error="the build failed", built=True)}
    base = run(case(), binaries={"app": Binary(1, "", {".text": 1})})
    report = compare(base, run(flows=failed, changes={"a.c": ("",)}), Settings()).report
    assert (report.verdict, report.gaps, report.coverage) == ("regressed", (), None)


@pytest.mark.parametrize(("flows", "verdict"), [(None, "inconclusive"), (BUILT, "regressed")])
def test_what_differs_between_two_stand_in_wheels_is_not_blamed_on_the_pr(flows, verdict):
    sources = {"sources": Sources(backends={"xnnpack": "a"}), **({"flows": flows} if flows else {})}
    older = replace(ENVIRONMENT, executorch="1.4.1")
    base = run(case(), case("test_abs"), environment=older, **sources)
    compared = compare(base, run(case(size=9000), failed("test_abs"), **sources), Settings())
    assert compared.report.verdict == verdict
    assert "test_abs" in visible(render_comment(compared))
    assert "New Failure" in render_comment(compared).partition("\n")[0]
    assert "within limits" not in render_comment(compared)


@pytest.mark.parametrize(("size", "verdict"), [(2048, "uncovered"), (1000, "changed")])
def test_code_that_was_not_compiled_is_never_a_green_and_says_how_to_build(size, verdict):
    head = run(case(size=size), changed_sources=ChangedSources({"core": ("pyproject.toml",)}))
    compared = compare(run(case(size=2048)), head, Settings())
    assert (compared.report.verdict, compared.report.gaps) == (verdict, ())
    comment = visible(render_comment(compared))
    assert "⚪" in comment and "✅" not in comment and "No Failures" not in comment
    assert all(each in comment for each in ("not compiled", "Set `build`", "pyproject.toml"))


def test_only_a_flow_that_has_a_build_can_lack_one():
    flows = {"xnnpack": Flow("xnnpack"), "vulkan": Flow("vulkan")}
    base = run(case(), case("test_abs", flow="vulkan"), flows=flows)
    head = replace(base, changed_sources=ChangedSources({"core": ("a.cpp",)}))
    report = compare(base, head, Settings(flow={"vulkan": FlowSettings(build="make")})).report
    assert [each.flow for each in (*report.gaps, *report.not_compiled)] == ["vulkan", "xnnpack"]
    assert report.verdict == "inconclusive"


def test_two_stand_in_wheels_fail_nothing_if_they_excuse_nothing():
    head = run(case(), sources=Sources(backends={"xnnpack": "a"}))
    base = replace(head, environment=replace(ENVIRONMENT, executorch="1.4.1"))
    report = compare(base, head, Settings()).report
    assert (report.verdict, report.gaps) == ("uncovered", ())


def test_bisect_cannot_rule_out_a_regression_in_code_that_was_not_compiled():
    good, bad = (run(case(), sources=Sources(native={"core": each})) for each in "ab")
    answer = nothing_to_seek(compare(good, bad, Settings()), [], "", "")
    assert isinstance(answer, CannotTell) and "was not compiled" in str(answer)
