"""The Jinja environment for all templates."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from bot.core.words import plain
from bot.report import escaping


@cache
def environment() -> Environment:
    """HTML templates escape by themselves. Markdown ones pass all text through a filter."""
    jinja = Environment(
        loader=PackageLoader("bot.templates", ""),
        undefined=StrictUndefined,
        autoescape=select_autoescape(("html", "html.j2")),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters.update(
        code=escaping.code,
        cell=escaping.cell,
        plain=plain,
        prose=escaping.prose,
        in_table=escaping.in_table,
        python=ascii,
        remark=escaping.remark,
    )
    return jinja


def render(template: str, **values: object) -> str:
    return environment().get_template(template).render(values)
