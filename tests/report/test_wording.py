"""Each line of the comment helps a maintainer decide, and says how to learn what it lacks."""

import re

import pytest
from msgspec.structs import replace

from bot.core.pte import Weight
from bot.core.run import Environment, Fallback
from bot.report.summary.causes import causes
from bot.report.summary.sections import with_short_lists
from bot.report.text.comment import render_comment
from tests.builders import (
    ADD,
    BASE_COMMIT,
    HEAD_COMMIT,
    case,
    comparison,
    failed,
    pte,
    run,
    undelegated,
)
from tests.report.comments import comment, visible


def detail(base, head):
    return causes(comparison([base], [head]))[0].detail


def shipped(name, weight=10_000, **fields):
    parts, tensors = {"weights": weight}, (Weight(weight, "int8", (weight,), "fc.weight"),)
    program = pte(weight, parts=parts, tensors=tensors, **fields)
    return case(name, test=f"{name}.pte", flow="export", pte=program)


@pytest.mark.parametrize(
    ("error", "ops", "said"),
    [
        ("no portable kernel for aten::erf.out", {}, "`no portable kernel for aten::erf.out`"),
        ("", {"aten::erf": 1}, "missing: that of `aten::erf`"),
        ("", {"a": 1, "b": 1}, "one of `a`, `b`. These results do not say which; `drpte run` does"),
    ],
)
def test_a_missing_kernel_is_named(error, ops, said):
    head = undelegated(outcome="no_kernel", error=error, undelegated={ADD: 1} | ops)
    assert said in detail(undelegated(), head)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"unavailable": {"reasons": "the hook moved"}}, "not recorded: `the hook moved`"),
        ({"flow": "files"}, "`drpte run` with `export` records it"),
        ({"fallbacks": (Fallback("other"),)}, "gave no new reason"),
        ({}, "`drpte run` records it"),
    ],
)
def test_a_missing_reason_is_explained(fields, said):
    kept = {"delegated": {"kept": 1}}
    base = case(flow=fields.get("flow", "xnnpack"), delegated={ADD: 1, "kept": 1})
    assert said in detail(base, undelegated(**kept, **fields))


def test_missing_parts_are_explained():
    head = case(pte=pte(9000, parts=None))
    assert "`drpte run` gives the parts" in detail(case(), head)
    assert "`new schema`" in detail(case(), replace(head, unavailable={"parts": "new schema"}))


def test_a_wrong_portable_kernel_is_named():
    head = failed(delegated={}, undelegated={ADD: 1})
    assert f"with `{ADD}` in portable kernels" in detail(undelegated(), head)


def test_a_test_with_no_file_in_its_name_is_no_shipped_model():
    text = comment([case(test="test_add")], [undelegated(test="test_add")])
    assert "1 Op Lost Delegation" in text


def test_no_two_causes_of_growth_read_the_same():
    sizes = dict(zip("abcdef", [2_000_000, 1_005_000, 1_000_100] * 2, strict=True))
    base = [case(name, pte=pte(1_000_000, parts=None)) for name in sizes]
    head = [case(name, pte=pte(size, parts=None)) for name, size in sizes.items()]
    assert [cause.title for cause in causes(comparison(base, head))] == [
        "2 PTEs grew",
        "2 PTEs grew, within limits",
        "2 PTEs grew by under 0.1%",
    ]


def test_a_sum_does_not_hide_a_pte_that_tripled():
    base = [case("large", size=100_000), *(case(name) for name in "abc")]
    head = [case("large", size=120_000), *(case(name, size=6144) for name in "abc")]
    assert "most in `large[xnnpack]`; +200% in `a[xnnpack]`" in comment(base, head)


def test_a_fix_of_a_case_that_could_not_run_lowers_the_failures():
    text = comment([undelegated(outcome="no_kernel")], [undelegated()])
    assert "1 Fixed" in text
    assert re.search(r"\+ Failing +1 +0 +-1", text)


def test_the_blocks_changes_add_up_as_they_are_printed():
    base = case(size=10**6, delegated={"a": 7524}, undelegated={"a": 2476})
    head = case(size=10**6 - 20, delegated={"a": 7486}, undelegated={"a": 2514})
    text = comment([base], [head])
    assert re.search(r"75\.2% +74\.9% +-0\.3%", text)
    assert re.search(r"PTE size .* -20 B", text)


@pytest.fixture(scope="module")
def busy():
    """Many kinds of regression, which leaves little room for each."""
    changes = {
        "fails": {"outcome": "failed", "stage": "run"},
        "noisy": {"snr_db": 5.0},
        "falls": {"delegated": {}, "undelegated": {ADD: 1}},
        "works": {"macs": {"forward": 9000}},
    }
    base = [replace(shipped(name), macs={"forward": 10}) for name in [*changes, "a", "b", "c"]]
    head = [replace(each, **changes[name]) for each, name in zip(base, changes, strict=False)]
    head += [shipped(name, planned_memory=10**6) for name in "abc"]
    base += [shipped(name) for name in ("shrank", "twin", "untied")]
    head += [shipped("shrank", 10), shipped("twin", 15_000), shipped("untied", 15_000)]
    return render_comment(comparison(base, head))


def test_a_long_heading_counts_the_rest(busy):
    assert busy.partition("\n")[0].endswith("1 Accuracy Regression, 6 Other Regressions")


def test_a_few_rows_are_not_folded_and_do_not_repeat_their_heading(busy):
    assert re.search(r"PLANNED MEMORY\*\*\n\n(- `[abc].pte`: 256 B → 976.6 KiB\n){3}", busy)


def test_weights_explain_the_regression_once(busy):
    assert busy.count("WEIGHTS") == 1
    assert "**WEIGHTS** - in `twin.pte`, `untied.pte`, " in busy


def test_many_shipped_models_are_folded_unless_they_are_the_news(busy):
    models = [shipped(name) for name in "abcd"]
    assert "| Model |" not in visible(busy) + visible(comment(models, models))
    assert "| Model |" in visible(comment(models, [shipped("a", 5000), *models[1:]]))


def test_each_kernel_to_link_is_listed_once():
    kernels = {f"aten::op{at}.out": 1 for at in range(40)}
    head = [shipped(name, kernel_calls=kernels) for name in "ab"]
    section = comment([shipped("a"), shipped("b")], head).partition("PORTABLE KERNELS")[2]
    assert sorted(re.findall(r"`(aten::.*?)`", section)) == sorted(kernels)


@pytest.mark.parametrize(
    ("count", "suffix", "ending", "rest"),
    [(9, "", "", "5"), (12, " +1,024", "", "8"), (12, "", " and 1,000 more", "1,008")],
)
def test_a_long_list_is_cut_and_counted(count, suffix, ending, rest):
    names = [f"`k{at}`{suffix}" for at in range(count)]
    short = f"`x`, in {', '.join(names[:8])}."
    assert with_short_lists(short) == short
    cut = with_short_lists(f"`x`, in {', '.join(names)}{ending}.")
    assert cut == f"`x`, in {', '.join(names[:4])} and {rest} more."


def test_the_commits_are_not_repeated_for_binaries_that_they_built():
    def side(commit, built_from):
        return run(case(), commit=commit, environment=Environment(binaries_commit=built_from))

    base = side(BASE_COMMIT, BASE_COMMIT)
    assert "binaries from each side's own commit" in comment(base, side(HEAD_COMMIT, HEAD_COMMIT))
    assert "binaries from `f888bdf`" in comment(base, side(HEAD_COMMIT, BASE_COMMIT))
