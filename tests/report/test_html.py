"""The full report, opened from a file in headless Chromium with no network."""

# ruff: noqa: RUF001 (the page has real dashes and multiplication signs)

import itertools

import pytest
from playwright.sync_api import expect

from bot.core.run import Diagnosis, Fallback, Flow, Gap, Step
from bot.core.words import percent_change, size
from bot.report.html.page import render_html
from tests.builders import ADD, HEAD_COMMIT, bare, case, comparison, failed, pte, run
from tests.report.pages import REASON, names, open_case

HOSTILE = "</script><!--<img src=x onerror=alert(1)>`<i>`\"'&amp;{{ 7 * 7 }}\u202e"


def test_a_failure_shows_its_diagnosis_as_text(show):
    parts = [f"{name} <b>{name}</b>" for name in ("at", "check", "stack", "printed")]
    page = show([case("broke")], [failed("broke", diagnosis=Diagnosis(*parts))])
    expect(page.locator(".causes")).to_contain_text(parts[0])
    outcome = open_case(page, "broke")("Outcome")
    for title in ("Traceback", "Output"):
        outcome.get_by_text(title, exact=True).click()
    for part in parts:
        expect(outcome.get_by_text(part)).to_be_visible()


def test_the_summary_leads_with_the_verdict_and_ranked_causes(page):
    expect(page.locator("h1")).to_have_text("Regressed")
    expect(page.locator(".causes .badge.regressed")).to_have_text(
        ["new failure", "delegation lost", "accuracy lost", "size grew"]
    )
    expect(page.locator("#causes")).to_contain_text("alpha must be 1")


def test_gaps_and_notes_are_shown_and_an_unmeasured_case_is_not_clean(show):
    gap = Gap("lost_shard", "shard 2 of 4 was lost")
    cases = case(unavailable={"kernels": "no ETDump"}), bare("b", outcome="unmeasured")
    page = show([case(), case("b")], run(*cases, commit=HEAD_COMMIT, gaps=(gap,)))
    expect(page.locator("h1")).to_have_text("Inconclusive")
    expect(page.locator("#gaps")).to_contain_text(gap.detail)
    expect(page.locator("#notes")).to_contain_text("no ETDump")
    assert names(page) == ["b"]


def test_a_report_with_no_cases_on_head_names_the_missing_flow(show):
    page = show([case()], run(flows={"xnnpack": Flow(state="missing", error="ImportError")}))
    expect(page.locator("#causes")).to_contain_text("ImportError")
    expect(page.locator("#bytes")).to_have_text("No case has a PTE on both sides.")


def test_cases_filter_by_finding_flow_and_cause(page):
    assert names(page) == ["broke", "fell", "grew"]
    page.select_option("#show", "size-regression")
    assert names(page) == ["grew"]
    page.select_option("#show", "all")
    page.select_option("#flow", "vulkan")
    assert names(page) == ["other"]
    page.locator(".causes li", has_text="fell back").get_by_role("link").click()
    assert names(page) == ["fell"]
    page.click("#clear-cause")
    assert len(names(page)) == 5


def test_a_cause_finds_its_case_when_another_has_the_same_id(show):
    base = [case("a", 0, fingerprint="gone"), case("a", 1, fingerprint="kept")]
    page = show(base, [case("a", 0, fingerprint="kept", size=9000)])
    page.locator(".causes li", has_text="size grew").get_by_role("link").click()
    expect(page.locator("#rows .badge")).to_have_text(["size grew"])


def test_search_reads_reasons_and_errors_and_owns_up_to_hidden_matches(page):
    for query, found in (("ALPHA model.py", ["fell"]), ("keyerror", ["broke"]), ("same", [])):
        page.fill("#search", query)
        assert names(page) == found
    page.get_by_role("button", name="1 more among all cases").click()
    assert names(page) == ["same"]


def test_search_owns_up_to_what_a_cause_or_a_flow_hides(page):
    page.locator(".causes li", has_text="fell back").get_by_role("link").click()
    page.select_option("#flow", "xnnpack")
    page.fill("#search", "vulkan")
    assert names(page) == []
    page.get_by_role("button", name="1 more among all cases").click()
    assert names(page) == ["other"]


def test_a_pte_that_tripled_comes_before_one_that_gained_more_bytes(show):
    base = [case("large", size=100_000), case("small", size=2000)]
    page = show(base, [case("large", size=110_000), case("small", size=6000)])
    assert names(page) == ["small", "large"]
    expect(page.locator(".causes")).to_contain_text("+200% in small[xnnpack]")
    for column, order in (("growth", ["large", "small"]), ("percent", ["small", "large"])):
        page.click(f"[data-sort={column}]")
        assert names(page) == order


def test_a_missing_size_sorts_last_both_ways(page):
    for order in (["grew", "fell", "broke"], ["fell", "grew", "broke"]):
        page.click("[data-sort=growth]")
        assert names(page) == order


def test_the_bars_are_to_scale_and_add_matched_pairs_only(page):
    expect(page.locator("#bytes tr", has_text="total")).to_have_text(
        "total6.1 KiB11.1 KiB+5.0 KiB +82%"
    )
    base, head = page.eval_on_selector_all(
        "#bytes .bar",
        """bars => bars.map(bar =>
            [...bar.children].reduce((sum, one) => sum + one.getBoundingClientRect().width, 0))""",
    )
    assert base / head == pytest.approx(6244 / 11364, abs=0.01)


def test_each_backend_has_its_own_colour(show):
    cases = [case(), case("b", pte=pte(parts={"delegate:VulkanBackend": 2048}))]
    colours = "all => all.map(each => getComputedStyle(each).backgroundColor)"
    assert len(set(show(cases, cases).eval_on_selector_all("#bytes .swatch", colours))) == 3


def test_parts_that_one_side_lacks_do_not_seem_to_move(show):
    page = show([case(pte=pte(parts=None))], [case(size=4096)])
    expect(page.locator("#bytes tbody td:first-child")).to_have_text(["not split", "total"])
    expect(open_case(page, "test_add")("Bytes")).to_contain_text("programnot measured512 B")


def test_sizes_read_as_in_the_comment(show):
    sizes = [1023, 1024, 1280, 1792, 2**20 - 1, 2**20 + 2**17, 5 * 2**30]
    cases = [case(f"s{at}", size=each) for at, each in enumerate(sizes)]
    expect(show(cases, cases).locator("#rows td:nth-child(5)")).to_have_text([*map(size, sizes)])


def test_percentages_read_as_in_the_comment(show):
    sizes = [300_000, 109_996, 100_250, 100_100, 100_004, 99_950, 87_500]
    base = [case(f"s{at}", size=100_000) for at in range(len(sizes))]
    page = show(base, [case(f"s{at}", size=each) for at, each in enumerate(sizes)], "sort=name-up")
    expected = [percent_change(100_000, each).replace("-", "−") for each in sizes]
    expect(page.locator("#rows td:nth-child(7)")).to_have_text(expected)


def test_a_case_shows_why_it_changed(page):
    section = open_case(page, "fell")
    expect(section("Findings")).to_contain_text(f"delegation lost{ADD} ×1")
    expect(section("Partitions")).to_contain_text(f"Base{ADD} ×1HeadNothing is delegated.")
    expect(section("Fallbacks")).to_contain_text(REASON.reason + REASON.source)
    expect(section("Kernels")).to_contain_text("aten::add.out01+1")
    expect(section("Memory and accuracy")).to_contain_text("120.0 dB31.5 dB")
    page.click("#next-case")
    expect(section("Memory and accuracy")).to_contain_text("256 B512 B+256 B")


def test_a_missing_fact_is_never_zero(page):
    section = open_case(page, "broke")
    expect(section("Outcome")).to_contain_text("failed at lowerKeyError: 'weight'")
    for title in ("Bytes", "Ops", "Kernels", "Memory and accuracy"):
        cells = section(title).locator("td:nth-child(n + 3)").all_text_contents()
        assert set(cells) == {"not measured", ""}


def hostile_case(**fields):
    counts = {HOSTILE: 1, "__proto__": 1, "constructor": 1}
    parts = dict.fromkeys(counts, 2**32)
    facts = {
        "pte": pte(3 * 2**32, parts=parts, kernel_calls=counts, delegate_calls=counts),
        "undelegated": counts,
        "delegated": {},
        "delegate_kernels": counts,
        "partitions": (counts,),
        "fallbacks": (Fallback(HOSTILE, HOSTILE, HOSTILE),),
        "unavailable": {"parts": HOSTILE},
        "trace": (Step("kernel", 0, HOSTILE),),
    }
    return failed(HOSTILE + "x" * 300, flow=HOSTILE, error=HOSTILE, **facts | fields)


@pytest.fixture
def hostile_page(show):
    base = case(HOSTILE + "x" * 300, flow=HOSTILE, delegated={HOSTILE: 1})
    head = run(hostile_case(), case(), label=HOSTILE, gaps=(Gap(HOSTILE, HOSTILE),))
    page = show([base, case()], head)
    open_case(page, "onerror")
    return page


def test_every_string_stays_text(hostile_page):
    assert hostile_page.locator("img, i").count() == 0
    assert hostile_page.locator("script").count() == 2
    assert "\u202e" not in hostile_page.inner_text("body")
    as_shown = HOSTILE.replace("\u202e", "\\u{202e}")
    expect(hostile_page.locator("#case-body .sides pre")).to_have_text([as_shown] * 3)
    expect(hostile_page.locator("#gaps")).to_contain_text("<img src=x onerror=alert(1)>")
    expect(hostile_page.locator("#bytes tr", has_text="__proto__")).to_contain_text("0 B4.00 GiB")


def test_a_hostile_name_survives_the_address(hostile_page):
    title = hostile_page.inner_text("#case-title")
    hostile_page.reload()
    expect(hostile_page.locator("#case-title")).to_have_text(title)


@pytest.mark.parametrize("width", [340, 800, 1000])
def test_long_text_never_scrolls_sideways(hostile_page, width):
    hostile_page.set_viewport_size({"width": width, "height": 700})
    overflow = "all => all.map(each => each.scrollWidth - each.clientWidth)"
    assert set(hostile_page.eval_on_selector_all("html, .card, #case-body", overflow)) == {0}


def test_the_policy_stops_a_script_that_is_not_the_reports_own(context):
    page = context.new_page()
    html = render_html(comparison([case()], [case()]))
    page.set_content(html.replace("<main>", "<main><script>document.title = 'ran'</script>"))
    expect(page.locator("#count")).to_have_text("1–1 of 1 case")
    assert page.title().startswith("Dr. PTE")
    page.close()


def test_causes_past_the_first_are_folded_and_the_rest_counted(show):
    words = ["".join(letters) for letters in itertools.product("abcdef", repeat=3)]
    head = [failed(word, stage="lower", error=f"no {word}") for word in words]
    page = show([case(word) for word in words], head)
    expect(page.locator(".causes li:visible")).to_have_count(8)
    page.get_by_text("208 more").click()
    expect(page.locator("#causes")).to_contain_text("16 lower-ranked causes are left out")
    last = page.locator(".causes li").last
    last.get_by_role("link").click()
    (name,) = names(page)
    expect(last).to_contain_text(f"no {name}")


def test_the_file_grows_slowly_and_leaves_events_out():
    def length(cases, **fields):
        base = [case(f"t{at:04}", **fields) for at in range(cases)]
        return len(render_html(comparison(base, base)))

    assert length(2000) - length(1000) < 1000 * 100
    assert length(1, trace=(Step("event", 0, "op"),) * 100) == length(1)
