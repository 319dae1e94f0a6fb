"""How a report names repro scripts, and how a Run's text stays text in one."""

import ast

from bot.core.compare.comparison import compare
from bot.core.settings import Settings
from bot.measure.repro.checks import Check
from bot.measure.repro.drafts import Draft, checked, part
from bot.report.summary.causes import causes
from bot.report.summary.reproduce import script_name
from bot.report.text.comment import render_comment
from bot.tasks.outputs import out_folder
from tests.builders import HEAD_COMMIT, case, failed, run, undelegated

ODD = 'a\'"""\\\nimport odd\r@someone `é\u2028# coding: utf-7'


def comment_with(scripts):
    base = run(case(ODD), case("test_b"))
    cases = failed(ODD), undelegated("test_b")
    found = [c for c in causes(compare(base, run(*cases), Settings())) if c.is_regression]
    names = [script_name(cause, cause.findings[0]) for cause in found]
    head = run(*cases, commit=HEAD_COMMIT, scripts=tuple(scripts(names)))
    return render_comment(compare(base, head, Settings())), names


def test_the_comment_names_each_script_in_no_more_lines():
    (named, names), (plain, _) = comment_with(lambda names: names), comment_with(lambda _: [])
    assert [name.rsplit("_", 1)[0] for name in names] == [
        "new_failure_a_import_odd_someone",
        "delegation_lost_b",
    ]
    assert f"reproduce: `python repro/{names[0]}`" in named
    assert f"`repro/{names[1]}`" in named
    assert named.count("\n") == plain.count("\n")
    assert "repro/" not in plain


def test_a_run_cannot_choose_a_scripts_name():
    assert "repro/" not in comment_with(lambda _: ["other.py", "x.py; make install"])[0]


def test_text_from_a_run_stays_text_in_a_script():
    parts = [
        part("export", ODD, None),
        part("syntax", ODD),
        checked(Check("delegation", ({ODD: 0},)), [ODD]),
        checked(Check("signature", ({ODD: ([ODD], [])},)), [ODD]),
        checked(Check("memory", (1, [ODD])), [ODD]),
    ]
    nodes = list(ast.walk(ast.parse(Draft(parts).text(ODD, ODD, ODD).encode())))
    assert sum(isinstance(node, ast.Constant) and node.value == ODD for node in nodes) == 9
    assert not any(isinstance(node, ast.alias) and node.name == "odd" for node in nodes)


def test_a_new_run_removes_the_old_scripts_and_nothing_else(tmp_path):
    folder = tmp_path / "out/repro"
    folder.mkdir(parents=True)
    (folder / "old.py").write_text(Draft(["pass"]).text("", "", ""))
    for name in ("old.pt", "mine.py", "mine.pt"):
        (folder / name).write_text("1")
    with out_folder(folder.parent, tmp_path):
        assert sorted(file.name for file in folder.iterdir()) == ["mine.pt", "mine.py"]
