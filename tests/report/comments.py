"""Renders a comment, and reads it as GitHub shows it."""

import re

from bot.report.text.comment import render_comment
from tests.builders import comparison


def comment(base, head, **options):
    return render_comment(comparison(base, head), **options)


def visible(text):
    return re.sub(r"</summary>.*?</details>", "", text, flags=re.DOTALL)
