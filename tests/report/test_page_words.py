"""The page says what the comment does, with the same counts, and leaves nothing cut."""

import re

from msgspec.structs import replace
from playwright.sync_api import expect

from bot.core.pte import Method, Weight
from bot.core.run import Gap, Selection
from bot.report.html.page import render_html
from bot.report.text.comment import render_comment
from tests.builders import ADD, HEAD_COMMIT, case, comparison, failed, pte, run, undelegated
from tests.report.pages import names, open_case, small_runs
from tests.search.models import generated, search_run


def test_counts_agree_between_the_comment_the_header_the_menu_and_the_list(show):
    stuck = undelegated("stuck", outcome="no_kernel")
    base = [undelegated("stuck"), failed("old"), case("gone"), case("a"), case("b", size=9000)]
    head = [stuck, failed("old"), case("a", size=9000), case("b", size=9100)]
    comment, page = render_comment(comparison(base, head)), show(base, head)
    assert re.search(r"1 New Failure.*1 Size Regression.*\n.*5 cases", comment)
    assert re.search(r"- Failing +1 +2 +\+1", comment)
    expect(page.locator("header.card")).to_contain_text("5 cases (1 only on the base)")
    each_once = "2 regressed, 2 changed with no regression, 1 unchanged."
    expect(page.locator("#each-once")).to_contain_text(each_once)
    expect(page.locator(".totals div", has_text="Failing")).to_have_text("Failing 2 +1 base 1")
    for title, cases in (
        ("All cases (5)", ["a", "b", "gone", "old", "stuck"]),
        ("1 New Failure", ["stuck"]),
        ("1 Size Regression", ["a"]),
        ("1 Larger PTE", ["b"]),
    ):
        page.select_option("#show", label=title)
        assert sorted(names(page)) == cases
    expect(page.locator("#about-set")).to_contain_text("A Larger PTE is within them")
    page.get_by_role("link", name="Failing").click()
    assert names(page) == ["stuck", "old"]


def test_what_follows_from_lost_delegation_has_one_colour_in_every_view(show):
    lost = undelegated()
    page = show([case()], [replace(lost, pte=replace(lost.pte, planned_memory=2**20))])
    open_case(page, "test_add")
    badges = page.locator(".badge", has_text="memory grew")
    expect(badges).to_have_class(["badge changed"] * 3)


def test_a_cause_claims_no_bound_that_one_of_its_cases_breaks(show):
    base = [case("large", size=900_000), case("small", size=2048)]
    page = show(base, [case("large", size=901_850), case("small", size=2176)])
    words = "largest change +1.8 KiB (+0.2%); +6.2% in small[xnnpack]"
    expect(page.locator(".causes li")).to_contain_text([words])


def test_no_order_is_named_for_a_sign_that_its_first_case_may_lack(show):
    page = show([case("a"), case("b")], [case("a", size=9000), case("b", size=3000)])
    page.select_option("#sort", label="Change in bytes, low to high")
    assert names(page) == ["b", "a"]
    assert not re.search("Shrank|Grew|Lost|Gained", page.inner_text("#sort"))


def test_an_apps_page_names_the_tensor_that_its_comment_does(show):
    def shipped(name, dtype, size):
        tensors = (Weight(size, dtype, (2048, 16), "head.weight", digest=dtype),)
        program = pte(size + 512, parts={"program": 512, "weights": size}, tensors=tensors)
        return case(test=f"{name}.pte", flow="export", pte=program)

    base = [shipped("a", "int8", 4096), shipped("b", "int8", 4096)]
    head = [shipped("a", "float32", 16384), base[1]]
    assert "head.weight" in render_comment(comparison(base, head))
    row = show(base, head, width=390).locator(".weights tr", has_text="head.weight")
    expect(row).to_contain_text("+12.0 KiB")
    lines = row.locator("code").evaluate_all("all => all.map(one => one.getClientRects().length)")
    assert lines == [1, 1, 1]


def test_the_commands_can_be_copied_and_the_causes_is_the_comments(page):
    (command,) = re.findall("`(drpte run [^`]*)`", render_comment(comparison(*small_runs())))
    page.locator("#causes").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == command
    own = open_case(page, "fell")("Findings").locator("pre")
    expect(own).to_have_text(command.replace("-k broke", "-k fell"))


def test_a_clean_page_says_so_and_what_was_checked(show):
    selection = Selection(("xnnpack",), ("operators",), "add or mul")
    side = run(case(), case("test_mul", snr_db=None), selection=selection)
    page = show(side, side)
    expect(page.locator("header.card")).to_contain_text("Nothing changed")
    checked = page.locator("#checked")
    expect(checked).to_be_in_viewport()
    for words in ("Suitesoperators", "add or mul", "PTE size2 cases", "Accuracy1 case"):
        expect(checked).to_contain_text(re.compile(r"\s*".join(words.replace(" ", ""))))
    expect(checked).to_contain_text(re.compile(r"Not compared\s*Signature"))


def test_only_a_clean_page_says_that_nothing_changed(show):
    uncovered = run(case(), commit=HEAD_COMMIT, changes={"exir/a.py": ("f",)})
    doubtful = run(case(), commit=HEAD_COMMIT, gaps=(Gap("lost_shard", "A shard was lost."),))
    for head, words in ((uncovered, "code that no case ran"), (doubtful, "Inconclusive")):
        header = show([case()], head).locator("header.card")
        expect(header).to_contain_text(words)
        expect(header).not_to_contain_text("Nothing changed")


def test_the_sides_are_told_apart_without_their_folders(show):
    base = run(case(), origin="upstream", commit="", label="/home/me/old/ci/report.json")
    page = show(base, replace(base, label="/home/me/new/ci/report.json"))
    words = "Head new/ci/report.json against base old/ci/report.json"
    expect(page.locator("header.card")).to_contain_text(words)
    assert "/home/me" not in page.content()
    expect(open_case(page, "test_add")("Findings")).to_contain_text("drpte run measures the rest")


def test_a_list_that_the_comment_cuts_is_whole_after_one_click(show):
    kernels = {f"aten::op{at:03}.out": 1 for at in range(300)}
    files = tuple(f"runtime/{at}.cpp" for at in range(20))

    def exported(calls):
        program = pte(kernel_calls=calls, methods={"forward": Method(0, calls)})
        return case(test="model.pte", flow="export", pte=program)

    base = run(exported({}))
    head = run(
        exported(kernels), commit=HEAD_COMMIT, gaps=(Gap("pins", "Not built.", files=files),)
    )
    assert "aten::op299.out" not in render_comment(comparison(base, head))
    page = show(base, head)
    cause = page.locator(".causes li", has_text="must link")
    for place, whole in (
        (cause, kernels),
        (page.locator("#to-link"), kernels),
        (page.locator("#gaps"), files),
    ):
        assert not all(name in place.inner_text() for name in whole)
        place.locator("summary").click()
        text = place.inner_text()
        assert all(name in text for name in whole)


def test_a_finding_of_the_search_shows_its_model_and_no_made_up_figure(visit, tmp_path):
    base = search_run(generated(snr_db=200.0, partitions=({ADD: 1},)))
    head = search_run(generated("failed", snr_db=1.9), commit=HEAD_COMMIT)
    (tmp_path / "report.html").write_text(render_html(comparison(base, head)))
    page = visit((tmp_path / "report.html").as_uri(), 390)
    expect(page.locator(".causes .model")).to_contain_text("nn.BatchNorm1d(4")
    expect(page.locator("#checked")).to_contain_text("Searched with generated models")
    section = open_case(page, "test_linear")
    expect(section("Bytes")).to_have_text("BytesNot measured on either side.")
    expect(section("Partitions")).not_to_contain_text("fallbacks")
    row = section("Memory and accuracy").locator("tr", has_text="SNR")
    expect(row.locator("td")).to_have_text(["SNR against the float model", "exact", "1.9 dB", ""])


def test_a_case_has_the_peak_memory_and_load_time_of_the_comment(show):
    base, head = ([case(size=n * 1024, peak_memory=n * 2**20, load_ms=1.5)] for n in (4, 9))
    section = open_case(show(base, head), "test_add")("Memory and accuracy")
    expect(section).to_contain_text("Peak memory: 4.00 MiB → 9.00 MiB. Load: 1.5 ms.")
