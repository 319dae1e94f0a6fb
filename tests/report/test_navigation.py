"""Links, Back, keys, a phone's width and dark mode, on a small report and on a large one."""

# ruff: noqa: RUF001 (the page has real dashes)

import pytest
from playwright.sync_api import expect

from bot.report.html.page import render_html
from tests.benchmarks.scale import large_runs
from tests.builders import case, comparison
from tests.report.pages import REASON, open_case, small_runs, wait_until_drawn

ALL_THAT_IS_SHOWN = """() => ({
    controls: [...document.querySelectorAll("select, input")].map(each => each.value),
    cause: document.querySelector("#clear-cause:not([hidden])")?.textContent,
    count: document.querySelector("#count").textContent,
    rows: [...document.querySelectorAll(".case")].map(each => each.textContent),
    open: document.querySelector("dialog[open] h2")?.textContent,
})"""
SIDEWAYS = """() => [...document.querySelectorAll("html, .card, .facts, #case-body")]
    .filter(each => each.scrollWidth > each.clientWidth)
    .map(each => each.textContent.slice(0, 80))"""


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, runs in (("small", small_runs()), ("large", large_runs(3000))):
        (folder / f"{name}.html").write_text(render_html(comparison(*runs)), encoding="utf-8")
    return {file.stem: file.as_uri() for file in folder.iterdir()}


@pytest.fixture(params=["small", "large"])
def address(addresses, request):
    return addresses[request.param]


def shown(page):
    return page.evaluate(ALL_THAT_IS_SHOWN)


def walk(page):
    """Changes the view in each way, and gives each view with its address."""
    steps = [
        lambda: page.select_option("#show", "regressed"),
        lambda: page.click("[data-sort=percent]"),
        lambda: page.locator("#search").press_sequentially("xnn"),
        lambda: page.locator(".causes a").first.click(),
        lambda: page.locator(".case").first.click(),
    ]
    views = [(page.url, shown(page))]
    for step in steps:
        step()
        views.append((page.url, shown(page)))
        assert views[-1][1] != views[-2][1]
    return views


def test_back_forward_and_reload_restore_every_view(visit, address):
    page = visit(address)
    views = walk(page)
    for url, view in reversed(views[:-1]):
        page.go_back()
        assert (page.url, shown(page)) == (url, view)
    for url, view in views[1:]:
        page.go_forward()
        assert (page.url, shown(page)) == (url, view)
    page.reload()
    assert shown(wait_until_drawn(page)) == views[-1][1]


def close_case(page, way):
    page.keyboard.press("Escape") if way == "key" else page.evaluate(way)
    page.wait_for_function("() => !location.hash.includes('case=')")


# A phone's back gesture closes the dialog itself.
@pytest.mark.parametrize("way", ["key", "document.querySelector('dialog').close()"])
def test_back_never_reopens_a_case_that_was_closed(visit, addresses, way):
    page = visit(addresses["small"], width=360)
    start = shown(page)
    page.select_option("#show", "all")
    for _ in range(2):
        page.locator(".case").first.click()
        page.click("#next-case")
        link = page.url
        close_case(page, way)
    page.go_back()
    assert shown(page) == start
    linked = visit(link)
    linked.click("#next-case")
    close_case(linked, way)
    linked.go_back()
    assert linked.url == "about:blank"


def test_back_returns_the_keyboard_to_where_it_was(visit, addresses):
    page = visit(addresses["large"])
    for place, key in (
        (page.locator(".causes a").nth(1), "Enter"),
        (page.locator(".case").nth(7), "ArrowRight"),
        (page.locator(".case").nth(9), "Enter"),
    ):
        place.press(key)
        expect(place).not_to_be_focused()
        page.go_back()
        expect(place).to_be_focused()


def test_a_phone_has_room_for_a_finger_and_shows_a_reason_at_once(visit, addresses):
    small = """all => all.filter(each => each.checkVisibility())
        .filter(each => Math.min(each.offsetWidth, each.offsetHeight) < 44)
        .map(each => each.outerHTML)"""
    page = visit(addresses["small"], width=360)
    reason = open_case(page, "fell")("Findings").get_by_text(REASON.reason)
    expect(reason).to_be_in_viewport(ratio=1)
    assert page.eval_on_selector_all("button, .button, select, input, summary", small) == []


def test_a_link_gives_a_colleague_the_same_view(visit, address):
    views = walk(visit(address))
    for url, view in (views[5], views[4]):
        other = visit(url)
        assert shown(other) == view
    expect(other.locator(".case").first).to_be_in_viewport()


def test_back_from_another_page_leaves_the_menu_and_the_list_agreeing(visit, address):
    page = visit(address)
    page.select_option("#show", "failing")
    view = shown(page)
    page.goto("about:blank")
    page.go_back()
    assert shown(wait_until_drawn(page)) == view


def test_a_row_is_a_link_that_opens_in_another_tab(visit, addresses):
    link = visit(addresses["large"] + "#page=7").locator(".case").last
    assert shown(visit(link.evaluate("link => link.href")))["open"] == link.text_content()


def test_a_link_that_does_not_fit_says_so_and_shows_the_rest(visit, addresses):
    wrong = "#show=__proto__&sort=constructor-up&cause=99&flow=x&case=<b>gone&binary=y&page=-4"
    page = visit(addresses["small"] + wrong + "&search=fell")
    for field in ("show", "sort", "cause", "flow", "case “<b>gone”", "binary"):
        expect(page.locator("#unknown")).to_contain_text(f"no {field}")
    expect(page.locator("#count")).to_have_text("1–1 of 1 case")


def test_a_removed_and_an_added_case_with_one_id_have_an_address_each(show, visit):
    base = [case("a", 0, fingerprint="gone"), case("a", 1, fingerprint="kept")]
    page = show(base, [case("a", 0, fingerprint="kept", size=9000)])
    links = page.eval_on_selector_all(".case", "all => all.map(each => each.href)")
    found = [visit(link).inner_text("#case-body .badge") for link in links]
    assert found == ["size grew", "removed"]


def test_the_keyboard_alone_searches_moves_opens_and_returns(visit, address):
    page = visit(address + "#show=all")
    expect(page.locator("#cases .keys")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("xnnpack passed")
    rows, focused = shown(page)["rows"], page.locator(".case:focus")
    for key, at in (("Tab", 0), ("ArrowDown", 1), ("ArrowDown", 2), ("ArrowUp", 1)):
        page.keyboard.press(key)
        expect(focused).to_have_text(rows[at])
    for key, at in (("Enter", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("ArrowLeft", 0)):
        page.keyboard.press(key)
        assert shown(page)["open"] == rows[at]
    page.keyboard.press("Escape")
    expect(focused).to_have_text(rows[0])
    page.keyboard.press("ArrowUp")
    expect(page.locator("#search")).to_be_focused()
    page.keyboard.press("Enter")
    assert shown(page)["open"] == rows[0]


def test_pages_turn_from_below_and_by_keys_and_stay_small(visit, addresses):
    page = visit(addresses["large"] + "#show=all")
    count = page.locator("#count")
    page.locator("[data-turn='1']").last.click()
    expect(count).to_have_text("51–100 of 3,000 cases")
    expect(page.locator(".case").first).to_be_in_viewport()
    for key, first in (("ArrowRight", 101), ("ArrowUp", 51), ("ArrowLeft", 1), ("ArrowLeft", 1)):
        page.keyboard.press(key)
        expect(count).to_have_text(f"{first}–{first + 49} of 3,000 cases")
    assert page.locator("#rows tr").count() == 50
    page.go_back()
    expect(count).to_contain_text("51–100")


def test_stepping_past_a_page_returns_to_the_case_last_seen(visit, addresses):
    page = visit(addresses["large"])
    page.locator(".case").last.click()
    page.click("#next-case")
    last_seen = shown(page)["open"]
    page.click("#close-case")
    expect(page.locator(".case:focus")).to_have_text(last_seen)
    expect(page.locator("#count")).to_contain_text("51–100")


def test_a_phone_scrolls_nothing_sideways_and_can_sort(visit, address):
    page = visit(address, width=340)
    page.select_option("#sort", "percent-down")
    assert page.evaluate(SIDEWAYS) == []
    page.locator(".case").first.click()
    assert page.evaluate(SIDEWAYS) == []
    expect(page.locator("#close-case")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("width", [340, 660, 1000, 1280])
def test_the_figures_of_a_large_model_are_whole(show, width):
    page = show([case(size=180 * 2**20)], [case(size=1023 * 2**20)], width=width)
    assert page.evaluate(SIDEWAYS) == []
    expect(page.locator("#bytes tr").last).to_contain_text("1,023.00 MiB+843.00 MiB +468%")


def test_dark_follows_the_system_and_text_stays_legible(visit, address):
    # Each colour is painted on what lies behind it, since some are see-through.
    contrasts = """() => {
        const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
        const light = (colours) => {
            for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
            const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(n => (n / 255) ** 2.2);
            return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
        };
        const behind = (each) =>
            each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
        const ratios = [...document.querySelectorAll("h1, .badge, .muted, .case, .tile, pre")]
            .map(each => light([getComputedStyle(each).color]) / light(behind(each)));
        return [light(behind(document.body)), Math.min(...ratios.map(n => Math.max(n, 1 / n)))];
    }"""
    page = visit(address)
    page.locator(".case").first.click()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        background, least_contrast = page.evaluate(contrasts)
        assert (background < 0.1) == (scheme == "dark")
        assert least_contrast >= 4.5
