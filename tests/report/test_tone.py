"""No view looks calmer than the result is."""

from msgspec.structs import replace

from bot.core.run import ChangedLine, Flow, Sources
from bot.report.html.page import render_html
from bot.report.text.comment import render_comment
from tests.builders import HEAD_COMMIT, bare, case, comparison, failed, gap_kinds, having_run, run

FILE = "backends/vulkan/op_registry.py"
UNRUN = {"commit": HEAD_COMMIT, "changes": {FILE: ("register",)}}


def test_a_new_test_that_misses_the_change_does_not_cover_it():
    compared = comparison([case()], run(case(), case("test_new"), **UNRUN))
    assert compared.report.verdict == "uncovered"
    heading = render_comment(compared).partition("\n")[0]
    assert "⚪" in heading and heading.endswith("`backends/vulkan`, 1 Added")


def test_another_change_gets_no_tick_while_no_changed_code_ran():
    assert "## ⚪" in render_comment(comparison([case()], run(case(size=2049), **UNRUN)))


def test_a_backend_that_was_not_measured_gets_no_tick():
    base, head = (run(case(), sources=Sources(backends={"cuda": each})) for each in "ab")
    compared = comparison(base, head)
    assert compared.report.verdict == "clean"
    assert "## ⚪" in render_comment(compared)
    assert 'card toned uncovered"' in render_html(compared)


def test_the_page_warns_where_the_comment_does():
    compared = comparison([case()], [case(), failed("test_new")])
    assert "## ⚠️" in render_comment(compared)
    assert 'card toned inconclusive"' in render_html(compared)


def test_a_new_case_that_cannot_export_is_told_apart_from_the_others():
    unexported = bare("test_b", outcome="skipped", stage="export", error="Unsupported: a branch")
    text = render_comment(comparison([case()], [case(), case("test_a"), unexported]))
    assert "1 Failing New Case, 1 Added" in text
    [row] = [line for line in text.splitlines() if "Unsupported: a branch" in line]
    assert "test_b" in row and "test_a" not in row


def test_growth_that_is_excused_is_not_said_to_be_within_limits():
    text = render_comment(comparison([case()], [case(size=9000)], unstable=("test_add*",)))
    assert "known to be unstable" in text and "within limits" not in text


def test_a_lost_flow_shows_in_the_totals():
    lost = run(flows={"xnnpack": Flow(state="missing", error="ImportError")})
    assert "- Passing           1         0     -1" in render_comment(comparison([case()], lost))


def test_a_share_is_whole_only_if_all_of_it_ran():
    names = tuple(f"f{number}" for number in range(250))
    lines = {FILE: tuple(ChangedLine(number, name) for number, name in enumerate(names, 1))}
    usage = having_run({FILE: names[1:]})
    head = run(case(), commit=HEAD_COMMIT, changes={FILE: names}, lines=lines, usage=usage)
    assert "249/250    99%" in render_comment(comparison([case()], head))


def test_an_upstream_base_that_lacks_cases_says_so():
    def against(*names):
        sides = run(case()), run(case(), *map(case, names))
        return comparison(*(replace(side, origin="upstream") for side in sides))

    assert "Not compared: 1 case" in render_comment(against("test_a"))
    assert gap_kinds(against("test_a", "test_b")) == ["no_base_result"]
