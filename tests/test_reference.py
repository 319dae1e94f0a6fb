"""The manual's reference is what the declarations give, and its links lead somewhere."""

import re

import msgspec
from markdown_it import MarkdownIt

from tests.reference import DOCS, PROJECT, SETTINGS_TABLE, TABLE_HEAD, pages, with_settings

MANUAL = [PROJECT / "README.md", *sorted(DOCS.glob("*.md"))]
MOST_WORDS = 18_000


def test_the_reference_is_current():
    for file, text in pages():
        assert file.read_text() == text, f"Run `make reference` for {file.name}."
        if table := SETTINGS_TABLE.search(text):
            assert "| |\n" not in table[0], f"Give each setting in {file.name} its meaning."


def test_a_new_a_changed_and_a_removed_setting_each_change_the_table():
    inner = msgspec.defstruct("Inner", [("low", int, 0), ("high", int, 9)])
    outer = msgspec.defstruct("Outer", [("range", dict[str, inner], {}), ("new", str, "x")])
    old = "| `range.NAME.low`, `.high` | `0`, `5` | Bounds. |\n| `gone` | `1` | Old. |\n"
    new = '| `range.NAME.low`, `.high` | `0`, `9` | Bounds. |\n| `new` | `"x"` | |\n'
    assert with_settings(TABLE_HEAD + old, outer) == TABLE_HEAD + new


def links_in(page):
    for block in MarkdownIt("js-default").parse(page.read_text()):
        for token in block.children or ():
            target = token.attrGet("href") or token.attrGet("src")
            if target and "://" not in target:
                yield target


def anchors_in(page):
    """Headings are named as on GitHub."""
    tokens = MarkdownIt().parse(page.read_text())
    titles = [tokens[n + 1].content for n, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(link, origin):
    path, _, anchor = link.partition("#")
    target = origin.parent / path if path else origin
    return target.exists() and (not anchor or anchor in anchors_in(target))


def test_every_link_in_the_manual_resolves():
    links = [
        (link, page) for page in [*MANUAL, PROJECT / "CHANGELOG.md"] for link in links_in(page)
    ]
    assert [f"{page.name}: {link}" for link, page in links if not resolves(link, page)] == []


def test_every_file_of_the_project_that_the_manual_names_exists():
    text = "\n".join(page.read_text() for page in MANUAL)
    paths = re.findall(r"`((?:bot|templates|tests)/[\w./-]*)`", text)
    assert paths and [path for path in paths if not (PROJECT / path).exists()] == []


def test_every_page_that_code_or_a_template_names_exists():
    patterns = "bot/**/*.py", "templates/**/*.[jcp]*", "tests/benchmarks/*.py", "action.yml"
    files = [file for each in patterns for file in PROJECT.glob(each) if file.suffix != ".pyc"]
    text = "\n".join(file.read_text() for file in files)
    links = set(re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", text))
    assert links and [link for link in links if not resolves(link, MANUAL[0])] == []


def test_the_readme_lists_every_page_and_the_manual_stays_short():
    assert {f"docs/{page.name}" for page in MANUAL[1:]} <= set(links_in(MANUAL[0]))
    assert sum(len(page.read_text().split()) for page in MANUAL) <= MOST_WORDS
