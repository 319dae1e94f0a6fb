"""Reports to open in the browser, and ways to read them."""

from bot.core.run import Fallback
from tests.builders import ADD, bare, case, pte, undelegated

REASON = Fallback(ADD, "alpha must be 1", "model.py:12: return x + y")


def small_runs():
    base = [case("fell", partitions=({ADD: 1},)), case("grew"), case("broke"), case("same")]
    head = [
        undelegated("fell", size=1024, fallbacks=(REASON,), snr_db=31.5),
        case("grew", pte=pte(8192, parts=pte().parts | {"padding": 6144}, planned_memory=512)),
        bare("broke", outcome="failed", stage="lower", error="KeyError: 'weight'"),
        case("same"),
    ]
    other = case("other", flow="vulkan", size=100)
    return [*base, other], [*head, other]


def names(page):
    return [text.split("::")[1].split("[")[0] for text in page.locator(".case").all_text_contents()]


def open_case(page, name):
    page.locator(".case", has_text=name).click()
    return lambda title: page.locator(f"#case-body section:has(h3:text-is('{title}'))")


def wait_until_drawn(page):
    page.wait_for_selector("#count:not(:empty), #charts:not(:empty)", state="attached")
    return page
