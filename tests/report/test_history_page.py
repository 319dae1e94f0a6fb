"""The page of `drpte history`, in Chromium."""

import pytest
from playwright.sync_api import expect

from bot.core.run import Flow
from bot.core.settings import Thresholds
from bot.history.overview import Overview
from bot.history.page import render_history
from tests.builders import case, failed, run, undelegated
from tests.history.records import broken_export, recorded, sha

URL = "https://example.com/team/app/commit/"
HOSTILE = "</script><img src=x onerror=alert(1)>" + "long" * 40


def write(folder, runs, url=URL):
    timeline = recorded(folder / "record", runs, subject=HOSTILE + " {}")
    file = folder / "history.html"
    file.write_text(render_history(Overview(timeline, "here", url, Thresholds())), "utf-8")
    return file.as_uri()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    def cases(size, make=case):
        return [case(size=size), case(HOSTILE), make("test_b", flow="vulkan")]

    broken = run(flows={"xnnpack": Flow(state="missing", error=HOSTILE)})
    runs = [cases(1000), cases(9000), broken, cases(9900), None, cases(10_500, undelegated)]
    return write(tmp_path_factory.mktemp("history"), runs)


def chart(page, metric):
    return page.locator(f"[data-metric={metric}]")


def test_each_step_links_to_its_commit(visit, address):
    size = chart(visit(address), "size")
    links = size.locator(".steps a[href^=https]")
    assert [each.get_attribute("href") for each in links.all()] == [URL + sha(n) for n in (1, 3, 5)]
    expect(size.locator(".steps li").nth(2)).to_contain_text("One of the 2 commits up to this.")
    size.locator(".plot").press("ArrowLeft")
    expect(size.locator(".readout a")).to_have_attribute("href", URL + sha(5))
    size.locator(".plot").hover(position={"x": 100, "y": 20})
    expect(size.locator(".readout a")).to_have_attribute("href", URL + sha(1))


def test_a_flow_and_a_case_each_have_an_address(visit, address):
    page = visit(address)
    page.select_option("#flow", "vulkan")
    expect(chart(page, "delegated").locator("h3")).to_contain_text("0 −1")  # noqa: RUF001
    page.select_option("#flow", "*")
    page.fill("#search", "xnn TEST_ADD")
    page.press("#search", "Enter")
    expect(page.locator("#viewing")).to_contain_text("test_add[xnnpack]")
    size = chart(visit(page.url), "size")
    # The line breaks where the case has no result, and the step after that is not pinned down.
    assert size.locator("path:not(.trouble)").get_attribute("d").count("M") == 2
    expect(size.locator(".steps li").nth(1)).to_contain_text("One of the 2 commits")


def test_names_stay_text_and_fit_a_phone(visit, address):
    page = visit(address + "#case=nothing&flow=__proto__", width=360)
    page.fill("#search", "img")
    expect(page.locator("#matches")).to_contain_text(HOSTILE)
    expect(page.locator("#crept")).to_contain_text("test_add")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_one_commit_with_no_remote_draws(visit, tmp_path):
    page = visit(write(tmp_path, [[failed()]], url=""))
    expect(page.locator("#broken a")).to_have_text("test_add[xnnpack]")
    expect(chart(page, "size").locator("h3")).to_contain_text("2.0 KiB")
    assert page.locator("a[href^=http]").count() == 0


def test_a_broken_range_has_its_start_its_fix_and_its_reason_in_every_view(visit, tmp_path):
    page = visit(write(tmp_path, broken_export()))
    for step, heading in (
        (lambda: None, "All flows"),
        (lambda: page.click("#broken a:has-text('export command')"), "export command"),
        (lambda: page.select_option("#flow", "export"), "Flow export"),
        (lambda: page.click("#broken a:has-text('model.pte')"), "On the last commit: passed"),
    ):
        step()
        expect(page.locator("#viewing")).to_contain_text(heading)
        expect(page.locator("#broken li")).to_contain_text(["KeyError: 'dim'"])
        expect(page.locator("#broken dt")).to_have_text(["Since", "Fixed by"])
        expect(page.locator("#broken dd code")).to_have_text([sha(1)[:10], sha(3)[:10]])
        assert page.locator(".legend").count() == page.locator(".chart").count()
    assert chart(page, "failing").count() == 0
    assert sha(2)[:10] not in page.inner_text("header")


@pytest.mark.parametrize("view", ["", "#case=model.pte%230"])
def test_the_readout_the_dot_and_the_list_blame_the_same_commits(visit, tmp_path, view):
    size = chart(visit(write(tmp_path, broken_export()) + view), "size")
    size.locator(".plot").press("ArrowLeft")
    for place in (".readout", ".steps"):
        expect(size.locator(place)).to_contain_text("+6.8 KiB")
        expect(size.locator(place)).to_contain_text("One of the 3 commits")
    assert "One of the 3 commits" in size.locator(".dot").get_attribute("title")


def test_a_link_that_does_not_fit_says_so(visit, address):
    page = visit(address + "#case=gone&flow=metal")
    expect(page.locator("#unknown")).to_have_text(
        "This history has no case “gone” and no flow “metal”."
    )
    page.select_option("#flow", "vulkan")
    expect(page.locator("#unknown")).to_be_hidden()


def test_the_flow_stays_when_a_case_is_chosen_and_left(visit, address):
    page = visit(address + "#flow=vulkan")
    page.fill("#search", "test_b")
    page.press("#search", "Enter")
    expect(page.locator("#viewing")).to_contain_text("test_b[vulkan]")
    expect(page.locator("#flow")).to_have_value("vulkan")
    page.click("#viewing a")
    expect(page.locator("#viewing")).to_have_text("Flow vulkan")


def test_the_ranges_that_last_come_first_and_the_rest_unfold(visit, tmp_path):
    page = visit(write(tmp_path, [[each()] for each in (case, failed) * 6]))
    expect(page.locator("#broken .badge")).to_have_text(["still broken", *["1 commit"] * 3])
    page.click("#broken summary")
    expect(page.locator("#broken li")).to_have_count(6)
