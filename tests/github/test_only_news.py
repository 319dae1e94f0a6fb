"""A PR of which nothing can be said gets a status and a check, and no comment."""

import pytest
from msgspec.structs import replace

from bot.core.compare.gaps.native_changes import CORE
from bot.core.compare.news import has_news
from bot.core.run import ChangedSources, Flow
from bot.core.usage import Usage
from bot.formats.run_file import decode_run, encode_run
from tests.builders import case, comparison, having_run, run
from tests.github.driver import failing, growing, passing

DOCS = {"README.md": "Hello"}
TOOL = {"tools/a.py": ("main",)}


def finish(hub, number, head=passing, **fields):
    def with_fields(files):
        made = replace(decode_run(files["head-0.json"], "head"), **{"changes": {}} | fields)
        return files | {"head-0.json": encode_run(made)}

    hub.finish(number, head, tamper=with_fields)
    hub.deliver()


def quiet_pull(hub):
    finish(hub, number := hub.open_pull(files=DOCS))
    return number


@pytest.mark.parametrize(
    ("files", "changes", "check"),
    [
        (DOCS, {}, "success"),
        (DOCS, None, "success"),
        ({"tools/a.py": ""}, TOOL, "neutral"),
        ({"runtime/a.cpp": ""}, {"runtime/a.cpp": ("",)}, "neutral"),
    ],
    ids=["docs", "docs, by own jobs", "out of reach", "native code with no build"],
)
def test_no_comment_is_ever_posted(hub, files, changes, check):
    number = hub.open_pull(files=files)
    hub.deliver()
    assert hub.status(number) == "pending"
    finish(hub, number, changes=changes)
    assert (hub.status(number), hub.check(number)) == ("success", check)
    hub.merge(number)
    hub.configure('flows = ["vulkan"]')
    hub.tick()
    assert hub.status(number) == "success"
    assert not [each for each in hub.requests if each.verb != "GET" and "comments" in each.path]


@pytest.mark.parametrize(
    "news",
    [
        {"head": failing},
        {"head": growing(8)},
        {"head": lambda flow: []},
        {"test_files": {"operators/test_ops.py": "edited"}},
        {"changes": TOOL, "usage": having_run(TOOL)},
        {"changes": TOOL, "usage": Usage(paths=("tools/a.py",))},
    ],
    ids=["regression", "change", "gap", "changed test", "code that ran", "code within reach"],
)
def test_news_gets_its_comment(hub, news):
    finish(hub, number := hub.open_pull(files=DOCS), **news)
    assert "Dr. PTE" in hub.heading(number)


@pytest.mark.parametrize(
    ("area", "path", "is_news"),
    [
        (CORE, "kernels/portable/cpu/op_unused.cpp", True),
        ("qualcomm", "backends/qualcomm/a.cpp", False),
    ],
)
def test_native_code_is_within_reach_if_a_flow_was_built_from_it(area, path, is_news):
    built = {"flows": {"xnnpack": Flow("xnnpack", built=True)}}
    changed = {"changes": {path: ("",)}, "changed_sources": ChangedSources({area: (path,)})}
    compared = comparison(run(case(), **built), run(case(), **built, **changed), build="make")
    assert (compared.report.verdict, has_news(compared)) == ("uncovered", is_news)


def test_a_comment_from_an_earlier_push_is_kept_current(hub):
    number = hub.published(failing)
    hub.push(number, {"code.py": ""})
    finish(hub, number)
    assert "Failure" not in hub.heading(number).replace("No Failures", "")
    assert hub.pulls[number]["head"]["sha"][:7] in hub.text(number)


def test_commands_and_labels_work_with_no_comment(hub):
    number = quiet_pull(hub)
    hub.say(number, "/drpte help")
    asked = hub.say(number, "/drpte rerun vulkan")
    assert (asked["reactions"], hub.status(number)) == ({"+1": 1}, "pending")
    hub.finish(number)
    hub.tick()
    assert (hub.labels_of(number), hub.status(number)) == ({"drpte: vulkan"}, "success")
    assert hub.latest_run(number)["run_attempt"] == 2
    hub.set_label(number, "drpte: skip")
    hub.finish(number)
    hub.deliver()
    assert hub.check(number) == "skipped"
    assert len(hub.bot_comments(number)) == len(hub.replies(number)) == 1


def test_a_pass_with_no_comment_outlasts_its_artifacts(hub):
    number = quiet_pull(hub)
    hub.wait(31 * 86400)
    for artifact in hub.artifacts.values():
        artifact["expired"] = True
    hub.set_label(number, "release notes: none")
    hub.tick()
    assert (hub.status(number), hub.comments) == ("success", {})


def test_a_conflict_in_the_docs_needs_no_comment(hub):
    number = hub.open_pull(files=DOCS, conflict=True)
    hub.tick()
    assert (hub.status(number), hub.comments) == ("pending", {})
