import pytest

from tests.builders import bare, case, run, undelegated
from tests.formats.reports import found, report_of

STEADY = [case("test_one"), case("test_two")]


def upstream(each):
    return run(*STEADY, each, origin="upstream", seed=None, commit="")


@pytest.mark.parametrize("outcome", ["passed", "no_kernel"])
def test_a_failure_past_where_upstream_stops_is_not_called_new(outcome):
    measured = undelegated(outcome="failed", stage="serialize", pte=None)
    report = report_of(upstream(undelegated(outcome=outcome, pte=None)), run(*STEADY, measured))
    assert report.verdict == "inconclusive"
    assert found(report) == {("unmatched_failure", "test_add[xnnpack]#0")}


@pytest.mark.parametrize(("stage", "kind"), [("lower", "broken_trunk"), ("run", "changed_failure")])
def test_upstreams_failure_and_a_measured_one_compare_by_stage(stage, kind):
    outer = bare(outcome="failed", stage="lower", error="An error occurred in a pass")
    cause = bare(outcome="failed", stage=stage, error="AssertionError: not NHWC")
    assert found(report_of(upstream(outer), run(*STEADY, cause))) == {(kind, "test_add[xnnpack]#0")}
