"""The treemaps, and the partitions in order."""

# ruff: noqa: RUF001 (the page has real multiplication and minus signs)

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from bot.core.binary import Binary
from bot.core.pte import Weight
from bot.core.run import Fallback, GraphLine, Step
from bot.report.html.graph_order import stretches
from tests.builders import ADD, HEAD_COMMIT, case, pte, run
from tests.report.pages import open_case

TILES = """all => Object.fromEntries(all.map(each => [
    each.querySelector("b").textContent,
    { ...each.getBoundingClientRect().toJSON(), tone: each.classList[1] },
]))"""
BACKEND, ERF, LINEAR = "XnnpackBackend", "aten::erf", "aten::linear"


def model(**sizes):
    tensors = tuple(
        Weight(n, "int8", (n,), f"{name}.weight", digest=name) for name, n in sizes.items()
    )
    parts = {"program": 10_000, "weights": sum(sizes.values())}
    return case(pte=pte(sum(parts.values()), parts=parts, tensors=tensors))


def tiles_in(page, place):
    page.wait_for_selector(f"{place} .tile")
    return page.eval_on_selector_all(f"{place} .tile", TILES)


def shares(tiles):
    areas = {name: tile["width"] * tile["height"] for name, tile in tiles.items()}
    return {name: area / sum(areas.values()) for name, area in areas.items()}


def tones(tiles):
    return {name: tile["tone"] for name, tile in tiles.items()}


def test_a_models_tiles_are_to_scale_and_coloured_by_their_change(show):
    page = show([model(a=20_000, b=20_000, gone=5000)], [model(a=50_000, b=20_000, new=15_000)])
    open_case(page, "test_add")
    tiles = tiles_in(page, "dialog")
    expected = {
        "a": (0.5, "grew"),
        "b": (0.2, "same"),
        "new": (0.15, "grew"),
        "gone": (0.05, "shrank"),
    }
    for name, (share, tone) in expected.items():
        assert shares(tiles)[f"{name}.weight"] == pytest.approx(share, abs=0.005)
        assert tones(tiles)[f"{name}.weight"] == tone
    for one, other in combinations(tiles.values(), 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert min(across, down) < 1
    expect(page.locator("dialog .caption")).to_contain_text("a.weight 19.5 KiB → 48.8 KiB")
    page.locator("dialog .tile", has_text="gone").hover()
    expect(page.locator("dialog .caption")).to_have_text(
        "gone.weight 4.9 KiB → 0 B −4.9 KiB (gone)"
    )


def test_no_figure_of_a_tile_is_cut_and_every_tile_has_a_name(show):
    cut = """all => all.filter(each => {
        const [own, tile] = [each, each.closest(".tile")].map(one => one.getBoundingClientRect());
        return own.width && (own.right > tile.right + 0.5 || own.bottom > tile.bottom + 0.5);
    }).map(each => each.textContent)"""
    sizes = {f"layers.{at}.attention": int(900 * 2**20 * 0.8**at) for at in range(40)}
    page = show([model(**{name: n // 13 for name, n in sizes.items()})], [model(**sizes)])
    for width in (1280, 700, 340):
        page.set_viewport_size({"width": width, "height": 720})
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert page.eval_on_selector_all(".tile .figure", cut) == []
        expect(page.locator(".tile").first).to_contain_text("900.00 MiB", use_inner_text=True)
    assert page.get_by_role("img", name=re.compile(r"attention.weight .* → ")).count() == 40


def test_tensors_past_the_limit_keep_their_area(show):
    sizes = {f"t{at}": 100 for at in range(600)}
    tiles = tiles_in(show([model(**sizes)], [model(**sizes, new=20_100)]), "#bytes")
    assert shares(tiles)["other weights"] == pytest.approx(10_100 / 90_100, abs=0.005)


def test_bytes_that_one_side_lacks_claim_no_change(show):
    unnamed = case(pte=pte(30_000, parts={"program": 10_000, "weights": 20_000}))
    page = show([unnamed], [model(a=50_000)])
    assert tones(tiles_in(page, "#bytes")) == {"program": "same", "weights": "grew"}
    page = show([case("other")], [case("other"), model(a=50_000)])
    open_case(page, "test_add")
    assert set(tones(tiles_in(page, "dialog")).values()) == {"uncompared"}


def test_a_tile_of_the_summary_opens_its_case(page):
    page.locator("#bytes .tile.grew").click()
    expect(page.locator("#case-title")).to_contain_text("grew")


def test_the_summary_has_no_map_that_would_be_one_colour(show):
    base = [case(f"t{at}") for at in range(500)]
    for head in (base, [case(f"t{at}", size=9000) for at in range(500)]):
        page = show(base, head)
        expect(page.locator("#bytes")).to_contain_text("500 cases")
        assert page.locator(".treemap").count() == 0


def library(symbols, stripped=False):
    size = sum(symbols.values())
    return Binary(size, "", {".text": size}, None if stripped else symbols)


def test_a_binary_is_mapped_by_symbol_or_else_by_section(show, visit):
    odd, before, after = "z & #1.so", {"f": 60_000, "<i>g": 10_000}, {"f": 60_010, "<i>g": 40_000}
    same = {f"{at}.so": library(before) for at in range(3)}
    base = run(case(), binaries=same | {"a.so": library(before), odd: library(before)})
    binaries = same | {"a.so": library(after), odd: library({"f": 69_000}, stripped=True)}
    page = show(base, run(case(), commit=HEAD_COMMIT, binaries=binaries))
    assert tones(tiles_in(page, ".binary[open]")) == {"f": "same", "<i>g": "grew"}
    page.locator(".causes li", has_text=odd).get_by_role("link").click()
    stripped = visit(page.url).locator(".binary[open]", has_text=odd)
    expect(stripped).to_be_in_viewport()
    expect(stripped.locator(".tile.shrank")).to_contain_text(".text")
    expect(stripped).to_contain_text("It is stripped")
    unchanged = visit(page.url.partition("#")[0] + "#binary=1.so")
    expect(unchanged.locator(".binary", has_text="1.so").locator(".treemap")).to_be_visible()


def delegate(*handles):
    return Step("delegate", 0, BACKEND, BACKEND, handles)


def kernel(name, *handles):
    return Step("kernel", 0, name, "", handles)


def test_each_fallback_stands_between_its_partitions(show):
    whole = {LINEAR: 1, ERF: 2, ADD: 1}
    base = case(delegated=whole, partitions=(whole,), trace=(delegate(),))
    head = case(
        delegated={LINEAR: 1, ADD: 1},
        undelegated={ERF: 2},
        partitions=({LINEAR: 1}, {ADD: 1}),
        fallbacks=(Fallback(ERF, "no config", "m.py:3: erf(x)", 2),),
        trace=(delegate(), kernel(f"{ERF}.out"), kernel(f"{ERF}.out"), delegate()),
    )
    order = open_case(show([base], [head]), "test_add")("Partitions").locator(".order li")
    expect(order).to_have_text(
        [
            f"Partition 1 · {BACKEND}{LINEAR} ×1{ERF} ×2{ADD} ×1",
            f"Partition 1 · {BACKEND}{LINEAR} ×1",
            f"Not delegated{ERF} ×2 fell backno configm.py:3: erf(x)",
            f"Partition 2 · {BACKEND}{ADD} ×1",
        ]
    )


def test_a_fallback_that_the_order_cannot_place_is_still_listed(show):
    fallbacks = (
        Fallback(ERF, "one", "m.py:1"),
        Fallback(ERF, "two", "m.py:2"),
        Fallback("view", "x"),
    )
    cases = [case(undelegated={ERF: 2}, fallbacks=fallbacks, trace=(kernel(f"{ERF}.out"),))]
    section = open_case(show(cases, cases), "test_add")
    expect(section("Partitions")).to_contain_text("For one of these reasons:onetwo")
    expect(section("Partitions")).not_to_contain_text("m.py")
    expect(section("Fallbacks")).to_contain_text("onem.py:1aten::erf ×1twom.py:2view ×1x")


def test_a_program_of_several_methods_takes_its_ops_from_the_handles():
    ops = {1: LINEAR, 2: ADD, 3: "aten::add.Scalar"}
    traced = case(
        partitions=({ERF: 1}, {LINEAR: 1}),
        undelegated={ADD: 1, ops[3]: 1},
        source_ops=ops,
        trace=(delegate(1), kernel("aten::add.Scalar_out", 3), kernel("executorch_prim::mul", 1)),
    )
    kernels = {ops[3]: 1, "executorch_prim::mul": 1}
    assert stretches(traced) == [(BACKEND, {LINEAR: 1}), (None, kernels)]


def test_the_lowered_graph_is_a_diff_that_folds_what_stayed(show):
    def graph(*middle):
        same = [GraphLine("delegated", f"op{at}", "int8", "2") for at in range(20)]
        return GraphLine("method", "forward"), GraphLine("delegate", BACKEND), *same, *middle

    add, erf = GraphLine("delegated", ADD, "int8", "2"), GraphLine("delegated", ERF, "int8", "2")
    after = graph(GraphLine("portable", ERF, "int8", "2"), GraphLine("delegate", BACKEND), add)
    base = [case(graph=graph(erf, add, erf)), case("same", graph=graph())]
    page = show(base, [case(graph=after), base[1]], "show=all", width=360)
    diff = open_case(page, "test_add")("Lowered graph")
    expect(diff.locator("del")).to_have_text([f"- │ {ERF} int8 [2]"] * 2)
    expect(diff.locator("ins")).to_have_text([f"+ {ERF} int8 [2]", f"+ delegate {BACKEND}:"])
    expect(diff.locator("summary")).to_have_text("16 unchanged lines")
    page.keyboard.press("Escape")
    same = open_case(page, "same")("Lowered graph")
    expect(same).to_have_text("Lowered graphIt is the same on both sides.")
