"""Real commits of a small repository, for the rules that read a Change."""

import tempfile
from pathlib import Path

from bot.diff.change import change_between
from bot.diff.choice import choose
from bot.github.settings import parse_settings
from tests.scratch import Scratch

EXECUTORCH = {"exir/__init__.py": "", "backends/test/suite/flow.py": ""}


def choice_for(edits, base=EXECUTORCH, text="", flows=()):
    """`edits` and `base` give each file's text, and `text` is that of the settings."""
    settings = parse_settings(text.encode())
    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch.application(Path(home), base)
        commits = map(scratch.repository.commit, ["main", scratch.commit(edits)])
        return choose(settings.selection(flows), settings, change_between(*commits))
