import pytest

from bot.github.commands.parsing import Command, parse_commands


@pytest.mark.parametrize(
    "body",
    [
        "/drpte rerun vulkan",
        "Thanks!\r\n/drpte rerun vulkan\r\n",
        "  /DrPTE   Rerun\u00a0vulkan  ",
        "> an old question\n\n/drpte rerun vulkan",
        "```\ncode\n```\n/drpte rerun vulkan",
        "<blockquote>quoted</blockquote>\n\n/drpte rerun vulkan",
    ],
)
def test_a_command_as_people_type_it(body):
    assert parse_commands(body, "/drpte") == [Command("rerun", "vulkan")]


@pytest.mark.parametrize(
    "body",
    [
        "> /drpte rerun",
        "> quoted\n/drpte rerun",
        "- > /drpte rerun",
        "`/drpte rerun`",
        "`a\n/drpte rerun`",
        "```\n/drpte rerun\n```",
        "~~~\n/drpte rerun",
        "    /drpte rerun",
        "<!--\n/drpte rerun\n-->",
        "text <!--\n/drpte rerun\n-->",
        "<pre>\n/drpte rerun\n</pre>",
        "<code>/drpte rerun</code>",
        "<blockquote>\n\n/drpte rerun\n\n</blockquote>",
        '"/drpte rerun"',
        "~~/drpte rerun~~",
        "you could try /drpte rerun",
        "/drpte-other rerun",
    ],
)
def test_what_is_no_command(body):
    assert parse_commands(body, "/drpte") == []


@pytest.mark.parametrize(
    "text", ['"a: b" c', "'a: b', c", "\u201ca: b\u201d c", "\u2018a: b\u2019 c", "`a: b` `c`"]
)
def test_arguments_in_any_quotes(text):
    [command] = parse_commands(f"/drpte label {text}", "/drpte")
    assert command.arguments == ["a: b", "c"]


def test_a_reason_keeps_what_looks_like_markup():
    reason = "vector<T> in __init__ isn't `small`"
    assert parse_commands(f"/drpte accept {reason}", "/drpte") == [Command("accept", reason)]


def test_the_prefix_alone_asks_for_help():
    assert parse_commands("/drpte", "/drpte") == [Command("help", "")]


def test_a_command_after_a_long_log_is_not_lost():
    body = "```\n" + "log line\n" * 7000 + "```\n/drpte rerun"
    assert parse_commands(body, "/drpte") == [Command("rerun", "")]
