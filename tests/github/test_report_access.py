"""The link to the full report, and annotations on the PR's lines."""

import re

from bot.core.run import ChangedLine, Diagnosis, Fallback
from tests import builders
from tests.github.driver import failing, passing
from tests.github.test_only_news import finish


def linked_page(hub, number):
    link = re.search(r"\[full report\]\(\S+/runs/(\d+)/artifacts/(\d+)\)", hub.text(number))
    artifact = hub.artifacts[int(link[2])]
    assert artifact["run"] == int(link[1])
    return artifact["content"].decode()


def test_the_comment_links_to_the_page_itself_and_keeps_that_link(hub):
    number = hub.published(failing)
    page = linked_page(hub, number)
    assert page.lower().startswith("<!doctype html") and "test_add" in page
    assert not hub.tick().writes
    hub.say(number, "/drpte accept it is meant")
    assert linked_page(hub, number) == page


def test_more_results_than_one_publisher_can_upload_are_left_to_the_next(hub):
    numbers = [hub.open_pull(f"branch-{index}") for index in range(7)]
    for number in numbers:
        hub.finish(number)
    hub.deliver()
    assert hub.follow_up() and not hub.follow_up()
    for number in numbers:
        assert hub.pulls[number]["head"]["sha"][:7] in linked_page(hub, number)


def test_findings_are_annotated_on_changed_lines_only(hub):
    lines = [f"line {index}\n" for index in range(1, 21)]
    hub.commit("main", {"suite/model.py": "".join(lines)})
    lines[4], lines[16] = "x = odd(x)\n", "raise it\n"

    def cases(flow):
        def lost(name, source):
            fallback = Fallback(builders.ADD, "alpha is not 1", source)
            return builders.undelegated(name, fallbacks=(fallback,))

        def failed(name, location):
            return builders.failed(name, error="KeyError", diagnosis=Diagnosis(location))

        return [
            lost("a", "model.py:5: x = odd(x)"),
            lost("b", "suite/model.py:5: x = odd(x)"),
            lost("c", "suite/model.py:6: line 6"),
            failed("d", "suite/model.py:17"),
            failed("e", "model.py:17"),
            failed("broken_trunk", "suite/model.py:5"),
        ]

    def base(flow):
        return [*map(builders.case, "abcde"), cases(flow)[-1]]

    def annotations():
        return list(hub.checks.values())[-1]["annotations"]

    number = hub.open_pull(files={"suite/model.py": "".join(lines)})
    hub.deliver()
    hub.finish(number, cases, base)
    hub.deliver()
    assert [(each["path"], each["start_line"]) for each in annotations()] == [
        ("suite/model.py", 5),
        ("suite/model.py", 17),
    ]
    lost, failed = (each["message"] for each in annotations())
    assert "alpha is not 1" in lost and "2 cases" in lost and "KeyError" in failed

    hub.say(number, "/drpte accept it is meant")
    assert [each["annotation_level"] for each in annotations()] == ["notice"] * 2
    hub.rerun(hub.latest_run(number), "maintainer")
    hub.finish(number, passing)
    hub.deliver()
    assert annotations() == []


def test_a_change_that_too_few_cases_ran_has_a_neutral_check_with_its_lines(hub):
    number = hub.open_pull(files={"exir/a.py": "a = 1\nb = 2\n"})
    hub.deliver()
    lines = {"exir/a.py": (ChangedLine(1), ChangedLine(2))}
    finish(
        hub,
        number,
        lambda flow: [builders.case(flow=flow, size=2056)],
        changes={"exir/a.py": ("",)},
        lines=lines,
    )
    check = list(hub.checks.values())[-1]
    [note] = check["annotations"]
    assert "Changed" in str(check)
    assert (check["conclusion"], note["annotation_level"]) == ("neutral", "warning")
    assert (note["path"], note["start_line"], note["end_line"]) == ("exir/a.py", 1, 2)
