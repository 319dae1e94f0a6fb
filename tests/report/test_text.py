"""A fork writes every string in a Run. None of them may act, in a comment or in a log."""

import io
import re
from html.parser import HTMLParser

import cmarkgfm
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from bot.core.run import Fallback, Flow, Gap, Run, Sources
from bot.core.words import plain
from bot.report.escaping import cell, code, prose
from bot.report.text.comment import render_comment
from bot.report.text.terminal import print_comparison
from tests.builders import ADD, HEAD_COMMIT, bare, case, comparison, failed, pte, run, undelegated

ACTIVE = [
    *["@someone", "#26", "GH-26", "deadbeef12", ":tada:", "https://example.com", "www.example.com"],
    *["[a](b)", "![a](b)", "<img src=x>", "</details>", "<!-- drci-comment-start -->", "&#64;a"],
    *["::error::x", "\n::x::", "##[error]", "\x1b[31m", "\x1b]8;;x\x07", "\u202e", "[/red]"],
    *["**a**", "_a_", "$a$", "# a", "- a", "1. a", "---", "a@example.com"],
]
GLUE = ["`", "``", "`" * 90, "|", "\\", "\\|", " ", "\n", "\r", "\n\n", "(", ")", ":", "#", "a"]
hostile = st.lists(st.sampled_from(ACTIVE + GLUE), min_size=1, max_size=6).map("".join)
quick = settings(derandomize=True, deadline=None, database=None)


class Page(HTMLParser):
    """What GitHub shows: the tags, and the text outside code."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.words, self._in_code = [], "", False
        unsafe = cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, unsafe))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._in_code = tag == "code"

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, data):
        self.words += " " if self._in_code else data


def assert_inert_in_a_log(text):
    assert not re.search(r"^\s*::|##\[|[\x1b\x07\r\u202e]|drci-comment|<!--", text, re.MULTILINE)


def assert_inert(markdown, tags):
    page = Page(markdown)
    assert set(page.tags) <= set(tags.split())
    assert not re.search(r"[@#<$`]|GH-\d|deadbeef|:tada:|example\.com/|www\.", page.words)
    assert_inert_in_a_log(markdown)
    return page


@settings(quick, max_examples=300)
@given(hostile)
def test_the_filters(text):
    assert_inert(code(text), "p code")
    assert_inert(prose(text), "p code")
    table = assert_inert(
        f"| a | b |\n|-|-|\n| {cell(text)} | end |", "table thead tbody tr th td code"
    )
    assert table.words.split()[-1] == "end"
    assert_inert_in_a_log(plain(text))


def test_ordinary_text_is_kept():
    test = "operators/test_a.py::TestA::test_b[xnnpack-float32]#0"
    assert plain(test) == test
    assert code("aten::group_norm") == "`aten::group_norm`"
    assert (
        prose("Lost `aten::add` in 1,012 cases (+2.7%).")
        == "Lost `aten::add` in 1,012 cases (+2.7%)."
    )


def busy_runs():
    """Two Runs that between them fill every section and note."""
    flows = {"xnnpack": Flow("xnnpack"), "gone": Flow(), "lowered": Flow(state="lowered_only")}
    base = run(
        *map(case, ["fails", "falls", "grows", "slows", "skips", "off", "removed", "blind"]),
        failed("trunk"),
        failed("differs"),
        flows=flows,
        sources=Sources(),
    )
    head = run(
        failed("fails", stage="run"),
        undelegated("falls", fallbacks=(Fallback(ADD, "reason", "source"),)),
        case("grows", pte=pte(9000, parts={"part": 9000})),
        case("slows", delegate_kernels={"kernel": 5}, snr_db=1.0),
        bare("skips", outcome="skipped", error="error"),
        bare("off", outcome="disabled", error="error"),
        case("blind", delegate_kernels=None, unavailable={"kernels": "why"}),
        failed("trunk"),
        failed("differs", stage="run"),
        failed("added"),
        commit=HEAD_COMMIT,
        flows=flows | {"gone": Flow(state="missing", error="why"), "smoke": Flow(error="why")},
        sources=Sources(native={"core": "a"}, backends={"arm": "a"}),
        gaps=(Gap("kind", "detail", "elsewhere"),),
        reused="reused",
    )
    return base, head


def spoil(value, info, text):
    """Puts the text at both ends of every free string."""
    types = msgspec.inspect
    if isinstance(info, types.StrType):
        return text + value + text
    if isinstance(info, types.UnionType) and value is not None:
        return spoil(value, info.types[0], text)
    if isinstance(info, types.VarTupleType):
        return tuple(spoil(each, info.item_type, text) for each in value)
    if isinstance(info, types.DictType):
        items = value.items()
        return {spoil(k, info.key_type, text): spoil(v, info.value_type, text) for k, v in items}
    if isinstance(info, types.StructType):
        return info.cls(
            **{f.name: spoil(getattr(value, f.name), f.type, text) for f in info.fields}
        )
    return value


RUN_TYPE = msgspec.inspect.type_info(Run)
TAGS = "h2 p code pre strong ul li table thead tbody tr th td details summary b blockquote"


def check_every_string(text):
    compared = comparison(*(spoil(side, RUN_TYPE, text) for side in busy_runs()))
    markdown = render_comment(compared)
    page = assert_inert(markdown, TAGS)
    assert page.tags.count("h2") == 1
    assert page.tags.count("details") == len(re.findall("^</details>$", markdown, re.MULTILINE))
    console = Console(file=io.StringIO(), width=40)
    print_comparison(compared, console)
    assert_inert_in_a_log(console.file.getvalue())


@pytest.mark.parametrize("text", ACTIVE)
def test_no_string_in_a_run_acts(text):
    check_every_string(f" {text} ")


@settings(quick, max_examples=40)
@given(hostile)
def test_no_mixture_of_them_acts(text):
    check_every_string(text)
