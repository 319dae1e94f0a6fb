"""Writes the manual's reference from the declarations: python -m tests.reference

The page of commands is written whole, and so are the tables of findings and gaps. In a table of
settings, the keys and defaults are the declarations', and each meaning is kept as it was written.
"""

import inspect
import json
import re
from collections import Counter
from pathlib import Path
from typing import get_args

import click
from msgspec import inspect as types
from msgspec import to_builtins

from bot.cli.commands import drpte
from bot.core.compare.catalogue import KINDS
from bot.core.run import GapKind
from bot.github.settings import FileSettings

PROJECT = Path(__file__).parent.parent
DOCS = PROJECT / "docs"
TABLE_HEAD = "| Key | Default | Meaning |\n| --- | --- | --- |\n"
SETTINGS_TABLE = re.compile(rf"(?<={re.escape(TABLE_HEAD)})(\|.*\n)+")
PLACEHOLDER = re.compile(r"\.[A-Z]+\b")  # as in `budgets.PATTERN`
LONGEST_DEFAULT = 60
# A comment that starts with "#:", and the name that the next line declares.
MEANING = re.compile(r'#: (.+)\n\s*(?:\w+ = \w+\(\s*)?"(\w+)"')
OPENING = """# Commands

<!-- `make reference` writes this page from bot/cli. -->

Every command takes `--help`, and `--verbose`, which logs each step to stderr.
`drpte --version` prints the version.
[Shared options](#shared-options) are explained once, at the end.
"""


def commands_page(group):
    options = {name: list(_options(command)) for name, command in group.commands.items()}
    uses = Counter(option for each in options.values() for option in each)
    sections = [OPENING]
    for name, command in group.commands.items():
        context = click.Context(command)
        usage = " ".join(["drpte", name, *command.collect_usage_pieces(context)[1:]])
        about = _as_text(inspect.cleandoc(command.help))
        sections.append(f"## {name}\n\n`{usage}`\n\n{about}\n")
        lines = _items(option for option in options[name] if uses[option] == 1)
        if shared := [f"`{each[0].split()[0]}`" for each in options[name] if uses[each] > 1]:
            lines += f"- Shared: {', '.join(shared)}\n"
        sections += [lines] if lines else []
    shared = _items(option for option, count in uses.items() if count > 1)
    return "\n".join([*sections, "## Shared options\n", shared])


def _options(command):
    context = click.Context(command)
    for option in command.params:
        if isinstance(option, click.Option) and option.name != "verbose":
            yield from filter(None, [option.get_help_record(context)])


def _items(options):
    return "".join(f"- `{flags}`: {_as_text(words)}\n" for flags, words in options)


def meanings(files):
    found = (each for file in files for each in MEANING.findall(file.read_text()))
    return {name: words for words, name in found}


def with_kinds(page):
    """Fills the tables of findings and gaps. A kind with no `#:` comment raises KeyError."""
    of_kind = meanings((PROJECT / "bot/core/compare").rglob("*.py"))
    of_gap = meanings([PROJECT / "bot/core/run.py"])
    kinds = sorted(KINDS.values(), key=lambda kind: kind.rank)
    for title, severity in (("Regression", "regressed"), ("Change", "changed"), ("Note", "clean")):
        names = [kind.name for kind in kinds if kind.severity == severity]
        page = _with_table(page, title, {name: of_kind[name] for name in names})
    return _with_table(page, "Gap", {name: of_gap[name] for name in get_args(GapKind)})


def _with_table(page, title, rows):
    head = _row(title, "Meaning") + _row("---", "---")
    before, after = page.split(head)
    table = "".join(_row(f"`{name}`", words) for name, words in rows.items())
    return before + head + table + re.sub(r"\A(\|.*\n)*", "", after)


def _as_text(words):
    """Sets options, and words that Markdown would take for markup, as code."""
    code = r"`([^`]+)`|((?<![\w-])--?[a-z][\w-]*|[^\s`]*[<*][^\s`]*)"
    return re.sub(code, lambda found: f"`{found[1] or found[2]}`", words)


def _row(*cells):
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in map(_escaped, cells)) + "\n"


def _escaped(cell):
    return re.sub(r"(?<!\\)\|", r"\\|", cell)


def declared(kind, prefix=""):
    """Yields each key with its default. A name that the user chooses is `NAME`."""
    for field in kind.fields:
        key, inner = prefix + field.encode_name, field.type
        if isinstance(inner, types.StructType):
            yield from declared(inner, f"{key}.")
        elif isinstance(getattr(inner, "value_type", None), types.StructType):
            yield from declared(inner.value_type, f"{key}.NAME.")
        else:
            has_default = field.default is not types.NODEFAULT
            yield key, to_builtins(field.default) if has_default else None


def with_settings(page, struct):
    """A row whose keys are gone is dropped. A new key gets a row, with no meaning yet."""
    defaults, rows = dict(declared(types.type_info(struct))), []
    unlisted = dict.fromkeys(defaults)
    for line in SETTINGS_TABLE.search(page)[0].splitlines():
        names, default, meaning = map(str.strip, re.split(r"(?<!\\)\|", line)[1:4])
        written = _keys_in(names, defaults)
        if keys := [key for key in written if key in defaults]:
            names = names if keys == written else ", ".join(f"`{key}`" for key in keys)
            rows.append(_row(names, _default_of(keys, defaults) or default, meaning))
            unlisted = {key: None for key in unlisted if key not in keys}
    rows += [_row(f"`{key}`", _default_of([key], defaults), "") for key in unlisted]
    return SETTINGS_TABLE.sub(lambda _: "".join(rows), page)


def _keys_in(cell, defaults):
    """A key that starts with a dot is in the table of the one before it."""
    keys = []
    for name in re.findall("`([^`]+)`", cell):
        key = keys[-1].rpartition(".")[0] + name if name.startswith(".") else name
        keys.append(key if key in defaults else PLACEHOLDER.sub("", key))
    return keys


def _default_of(keys, defaults):
    """An empty or long default often stands for a rule, which the table may put in words."""
    values = [defaults[key] for key in keys]
    text = ", ".join(f"`{json.dumps(value)}`" for value in values)
    is_empty = all(value in (None, "", (), [], {}) for value in values)
    return "" if is_empty or len(text) > LONGEST_DEFAULT else text


def pages():
    settings, findings = DOCS / "settings.md", DOCS / "findings.md"
    yield DOCS / "commands.md", commands_page(drpte)
    yield settings, with_settings(settings.read_text(), FileSettings)
    yield findings, with_kinds(findings.read_text())


if __name__ == "__main__":
    for file, text in pages():
        file.write_text(text)
