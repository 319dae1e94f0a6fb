import io
import re
import shlex

import cmarkgfm
import pytest
from msgspec.structs import replace
from rich.console import Console

from bot.core.run import Flow, Selection, Sources
from bot.report.text.comment import render_comment
from bot.report.text.terminal import print_comparison
from tests.benchmarks.scale import large_runs
from tests.builders import HEAD_COMMIT, bare, case, comparison, failed, pte, run, undelegated
from tests.report.comments import comment, visible

STEADY = [case("test_one"), case("test_two")]


def commands(text):
    return [shlex.split(each) for each in re.findall(r"`(drpte run [^`]*)`", text)]


def test_a_clean_pr_gets_three_lines():
    assert comment(STEADY, STEADY, pr_number=7, report_url="https://example.com/a b") == (
        "## ✅ Dr. PTE: No Failures\n"
        "As of commit `0733d17` with merge base `f888bdf` · 2 cases on `xnnpack` · only `operators`"
        " · binaries from `abc1234` · [full report](https://example.com/a%20b)\n\n"
        "All 2 PTEs are byte-identical.\n"
    )


def test_a_regression_in_the_comment_and_the_terminal():
    base = [case("test_abs"), case(), case("test_big")]
    head = [failed("test_abs", max_error=3.9, reruns=("failed",)), undelegated()]
    compared = comparison(base, [*head, case("test_big", size=4096)])
    console = Console(file=io.StringIO(), width=200)
    print_comparison(compared, console)
    for text in (render_comment(compared), console.file.getvalue()):
        assert "1 New Failure, 1 Op Lost Delegation, 1 Size Regression" in text
        assert "passes on the base, failed again on a rerun" in text
        assert "output mismatch, max error 3.9" in text
        assert "drpte run f888bdf 0733d17 --flow xnnpack --suite operators -k test_abs" in text
        assert re.search(r"- Passing +3 +2 +-1", text)
        assert re.search(r"2\.0 KiB.*4\.0 KiB.*\+2\.0 KiB \(\+100%\).*delegate data", text)


LOWERED = run(case(flow="vulkan", outcome="lowered"), flows={"vulkan": Flow(state="lowered_only")})


def test_leaving_a_delegate_with_no_runtime_is_no_gain_in_passes():
    text = comment(LOWERED, replace(LOWERED, cases=(undelegated(flow="vulkan"),)))
    assert "Lost Delegation" in text
    assert "Passing" not in text


FILTERED = run(STEADY[0], selection=Selection(("xnnpack",), ("operators",), "one"))


@pytest.mark.parametrize(
    ("base", "head", "said"),
    [
        ([*STEADY, failed()], [*STEADY, failed()], "No New Failures (1 Unrelated Failure)"),
        (STEADY, [*STEADY, failed()], "1 Failing New Case"),
        ([*STEADY, failed()], [*STEADY, failed(stage="run")], "1 Changed Failure"),
        ([*STEADY, failed()], [*STEADY, case(), failed(index=1)], "UNMATCHED FAILURE"),
        ([case()], [failed(reruns=("passed",))], "1 Flaky"),
        ([], [], "Inconclusive"),
        (LOWERED, LOWERED, "Lowered, not run: `vulkan`"),
        (STEADY, FILTERED, "selection leaves out 1 case"),
        ([case()], [case(delegate_kernels=None)], "kernels inside delegates"),
        (
            run(case(), sources=Sources(backends={"arm": "a"})),
            run(case(), sources=Sources(backends={"arm": "b"})),
            "Not measured: arm",
        ),
        (
            run(case(), sources=Sources(native={"core": "a"})),
            run(case(), sources=Sources(native={"core": "b"})),
            "was not compiled",
        ),
    ],
)
def test_no_failures_is_said_only_when_it_is_the_whole_truth(base, head, said):
    text = comment(base, head)
    assert said in visible(text)
    assert "No Failures" not in text


def test_a_case_that_cannot_run_is_not_said_to_pass():
    text = comment([case()], [undelegated(outcome="no_kernel")])
    assert "cannot run" in text
    assert "still passes" not in text


def test_a_caveat_stands_beside_its_fact():
    base = run(case(), sources=Sources(suppliers={"kernels": "a"}))
    head = run(case(delegate_kernels={"a": 2}, size=2000), sources=Sources())
    text = comment(base, head)
    assert text.index("KERNELS") < text.index("code that reports") < text.index("OTHER CHANGES")


def test_every_failure_has_a_command():
    names = [f"test_{number}_x" for number in range(20)]
    found = commands(comment(map(case, names), map(failed, names)))
    assert sorted(name for each in found for name in each[-1].split(" or ")) == sorted(names)


@pytest.mark.parametrize(
    ("test", "suites", "options"),
    [
        (
            "models/t.py::test_a[xnnpack-f32]",
            ("models", "operators"),
            "models -k test_a[xnnpack-f32]",
        ),
        ("models/t.py::T::test_a[xnnpack-(1, 2)]", ("models",), "models -k test_a"),
        ("my tests/t.py::test_a[xnnpack]", ("my tests",), "'my tests' -k test_a"),
    ],
)
def test_the_command_selects_the_case(test, suites, options):
    selection = Selection(("xnnpack",), suites)
    base = run(case(test=test), selection=selection, commit="", label="executorch==1.5.1")
    head = run(failed(test=test), selection=selection, commit=HEAD_COMMIT)
    assert commands(comment(base, head)) == [
        shlex.split(f"drpte run executorch==1.5.1 0733d17 --flow xnnpack --suite {options}")
    ]


@pytest.mark.parametrize("fields", [{"origin": "upstream"}, {"commit": ""}, {"commit": "--out=/"}])
def test_no_command_without_revisions(fields):
    assert "drpte run" not in comment([case()], run(failed(), **fields))


def test_a_broken_flow_shows_its_error_and_a_command():
    text = comment([case()], run(flows={"xnnpack": Flow(state="missing", error="SyntaxError: x")}))
    assert "SyntaxError: x" in text
    assert commands(text)[0][4:] == ["--flow", "xnnpack", "--suite", "operators"]


def test_a_pr_that_changes_every_case_gets_one_screen():
    text = visible(comment(*large_runs(858)))
    assert len([line for line in text.splitlines() if line]) <= 35
    assert len(text) < 4000


@pytest.fixture(scope="module")
def thousands():
    words = ["".join(chr(0x4E00 + int(digit)) for digit in str(n)) * 60 for n in range(1500)]
    base = [case(word, delegated={word: 1}) for word in words]
    head = [
        replace(
            undelegated(word, op=word, pte=pte(9000, parts={word: 9000})),
            outcome="failed",
            error=word,
        )
        for word in words
    ]
    return comparison(base, [*head, bare(outcome="unmeasured")])


@pytest.mark.parametrize("limit", [60_000, 9000, 1000, 100])
def test_thousands_of_findings_fit_and_say_what_was_left_out(thousands, limit):
    text = render_comment(thousands, limit=limit)
    assert len(text.encode()) <= limit
    assert "left out" in text
    html = cmarkgfm.github_flavored_markdown_to_html(text)
    assert text.count("<details>") == text.count("</details>")
    assert "`" not in html
    assert "|" not in html


@pytest.mark.parametrize("rest", [[], [bare(name, outcome="disabled") for name in "abc"]])
def test_dropped_cases_are_not_good_news(rest):
    text = comment([*STEADY, case("a"), case("b"), failed("c")], [*STEADY, *rest])
    assert text.startswith("## ⚠️ Dr. PTE: No Regressions, 3 ")
    assert "+ Failing" not in text


def test_totals_leave_out_what_was_not_measured():
    head = [failed("test_one"), bare("test_two", outcome="unmeasured")]
    assert re.search(r"- Passing +1 +0 +-1", comment(STEADY, head))


def test_a_case_that_never_ran_does_not_still_pass():
    assert "still passes" in comment([case()], [undelegated()])
    assert "still passes" not in comment([case(outcome="lowered")], [undelegated()])


def test_the_table_of_lost_delegation_counts_the_ops_that_it_folds():
    ops = {f"test_{number}": f"op{number % 7}" for number in range(70)}
    base = [case(name, delegated={op: 1}) for name, op in ops.items()]
    assert "<summary>2 more<" in comment(base, [undelegated(n, op=op) for n, op in ops.items()])


def test_changed_failures_make_room_for_regressions():
    base, worse = [*STEADY, failed()], failed(error="another error")
    assert "another error" in visible(comment(base, [*STEADY, worse]))
    text = comment(base, [failed("test_one"), STEADY[1], worse])
    assert "another error" in text
    assert "another error" not in visible(text)


def test_the_largest_loss_comes_first_with_its_count():
    base = [case("toy", delegated={"erf": 1}), case("resnet", delegated={"exp": 17})]
    head = [case(c.test_id.function, delegated={}, undelegated=c.delegated) for c in base]
    text = comment(base, head)
    assert text.index("17 nodes") < text.index("`erf`")
