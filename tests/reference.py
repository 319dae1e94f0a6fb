"""Writes the manual's reference from the declarations: python -m tests.reference

The page of commands is written whole. In a table of settings, the keys and defaults are the
declarations', and each meaning is kept as it was written.
"""

import inspect
import json
import re
from pathlib import Path

import click
from msgspec import inspect as types
from msgspec import to_builtins

from bot.cli.commands import drpte
from bot.github.settings import FileSettings, GitHubSettings

DOCS = Path(__file__).parent.parent / "docs"
TABLE_HEAD = "| Key | Default | Meaning |\n| --- | --- | --- |\n"
SETTINGS_TABLE = re.compile(rf"(?<={re.escape(TABLE_HEAD)})(\|.*\n)+")
PLACEHOLDER = re.compile(r"\.[A-Z]+\b")  # as in `budgets.PATTERN`
OPENING = """# Commands

<!-- `make reference` writes this page from bot/cli. Do not edit it. -->

Every command takes `--help`, and `--verbose`, which logs each step to stderr.
`drpte --version` prints the version.
"""


def commands_page(group):
    sections = [OPENING]
    for name, command in group.commands.items():
        context = click.Context(command, info_name=f"drpte {name}")
        usage = " ".join([context.info_name, *command.collect_usage_pieces(context)])
        about = _as_text(inspect.cleandoc(command.help))
        sections.append(f"## {name}\n\n```text\n{usage}\n```\n\n{about}\n")
        options = (p for p in command.params if isinstance(p, click.Option) and p.name != "verbose")
        records = filter(None, (option.get_help_record(context) for option in options))
        rows = [_row(f"`{flags}`", _as_text(words)) for flags, words in records]
        if rows:
            sections.append(_row("Option", "Meaning") + _row("---", "---") + "".join(rows))
    return "\n".join(sections)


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
            yield from [(f"{key}.*", None)] if key == "github" else declared(inner, f"{key}.")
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
    """An empty default often stands for a rule, which the table may put in words."""
    values = [defaults[key] for key in keys]
    if all(value in (None, "", (), [], {}) for value in values):
        return ""
    return ", ".join(f"`{json.dumps(value)}`" for value in values)


def pages():
    yield DOCS / "commands.md", commands_page(drpte)
    for name, struct in (("settings.md", FileSettings), ("github.md", GitHubSettings)):
        yield DOCS / name, with_settings((DOCS / name).read_text(), struct)


if __name__ == "__main__":
    for file, text in pages():
        file.write_text(text)
