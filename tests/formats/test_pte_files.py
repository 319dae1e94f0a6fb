import json
import os
import shutil

import pytest
from click.testing import CliRunner

from bot.cli.inspect import inspect
from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.settings import Settings
from bot.formats.load import load_pair, load_run
from bot.formats.run_file import decode_run, encode_run
from bot.report.summary.sameness import sameness

pytestmark = pytest.mark.suite
DEFAULT_PTD = "external/_default_external_constant.ptd"


@pytest.fixture
def place(exported, tmp_path):
    def copy(files):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            shutil.copy(
                exported / (source if "/" in source else f"{source}/model.pte"), tmp_path / name
            )
        return tmp_path

    return copy


def report(base, head):
    return compare(*load_pair(base, head), Settings()).report


def sizes(path):
    return {case.test: case.pte.size for case in load_run(path).cases}


def test_two_files_of_any_name(place):
    root = place({"v1.bin": "twins", "v2.pte": "twice"})
    [finding] = report(root / "v1.bin", root / "v2.pte").findings
    assert (finding.kind, finding.case, finding.severity) == ("size_grew", "v2.pte#0", "regressed")
    assert finding.duplicate_bytes == (256 * 256 + 256) * 4


def test_a_file_against_itself_is_clean(exported):
    assert report(exported / "methods/model.pte", exported / "methods").verdict == "clean"


def test_folders_match_by_path_and_ignore_other_files(place):
    root = place({"a/x/m.pte": "mixed", "b/x/m.pte": "portable", "b/new.PTE": "bare"})
    (root / "b/tokenizer.json").write_text('{"version": 1}')
    (root / "b/notes.json").write_text("{ // not JSON")
    (root / "b/x/._m.pte").write_text("a resource fork")
    (root / "b/x/loop").symlink_to(root / "b")
    found = {(each.kind, each.case) for each in report(root / "a", root / "b").findings}
    assert {("delegation_lost", "x/m.pte#0"), ("added", "new.PTE#0")} <= found


def test_folders_with_no_file_in_common_are_inconclusive(place):
    root = place({"a/one.pte": "bare", "b/two.pte": "twins"})
    assert report(root / "a", root / "b").verdict == "inconclusive"


def test_one_bit_of_a_data_file_keeps_its_program_from_being_identical(place):
    files = {"m.pte": "external", "m.ptd": DEFAULT_PTD}
    root = place({f"{side}/{name}": files[name] for side in "ab" for name in files})

    def said():
        return sameness(compare(*load_pair(root / "a", root / "b"), Settings()))

    assert said() == "The 1 PTE is byte-identical."
    data = bytearray((root / "b/m.ptd").read_bytes())
    data[-1] ^= 1
    (root / "b/m.ptd").write_bytes(data)
    assert said() == "1 of 1 PTE differs."


def test_each_program_takes_the_data_that_it_names(place):
    root = place(
        {"a.pte": "external", "b.pte": "tagged", "c.pte": "bare"}
        | {"w1.ptd": DEFAULT_PTD, "w2.ptd": "tagged/tagged.ptd"}
    )
    size = {path.name: path.stat().st_size for path in root.iterdir()}
    expected = {
        "a.pte": size["a.pte"] + size["w1.ptd"],
        "b.pte": size["b.pte"] + size["w2.ptd"],
        "c.pte": size["c.pte"],
    }
    assert sizes(root) == expected
    assert sizes(root / "b.pte") == {"b.pte": expected["b.pte"]}


def test_data_that_no_program_names_is_a_case_of_its_own(place):
    root = place({"a.pte": "bare", "adapter.ptd": DEFAULT_PTD})
    assert sizes(root) == {path.name: path.stat().st_size for path in root.iterdir()}


def test_a_lone_program_of_another_backend_takes_the_data_beside_it(place):
    root = place({"model.pte": "vulkan", "blob.ptd": DEFAULT_PTD})
    whole = sum(path.stat().st_size for path in root.iterdir())
    assert sizes(root) == sizes(root / "model.pte") == {"model.pte": whole}


@pytest.mark.parametrize("name", ["external", "tagged"])
def test_absent_weights_never_read_as_smaller(place, name):
    root = place({"model.pte": name})
    for path in (root, root / "model.pte"):
        with pytest.raises(InputError, match="not with it"):
            load_run(path)
    assert "External weights are not counted" in CliRunner().invoke(inspect, [str(path)]).output


def test_rival_data_files_are_settled_by_name_or_refused(place):
    root = place({"old.pte": "external", "old.ptd": DEFAULT_PTD, "new.ptd": DEFAULT_PTD})
    assert load_run(root / "old.pte").cases[0].pte.duplicate_bytes == 0
    with pytest.raises(InputError, match=r"Name the right one other\.ptd"):
        load_run((root / "old.pte").rename(root / "other.pte"))


def test_a_name_that_is_not_utf8_can_be_saved(place):
    try:
        root = place({os.fsdecode(b"caf\xe9.pte"): "bare"})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert decode_run(encode_run(load_run(root)), "run").cases[0].test == r"caf\xe9.pte"


def test_kinds_that_cannot_be_compared(exported, pytestconfig):
    program = exported / "bare/model.pte"
    for other in (exported / DEFAULT_PTD, pytestconfig.rootpath / "tests/formats/samples/base.csv"):
        with pytest.raises(InputError, match="two of one kind"):
            load_pair(program, other)


def test_inspect(exported):
    path = exported / "methods/model.pte"
    found = json.loads(CliRunner().invoke(inspect, [str(path), "--format", "json"]).output)
    assert found["files"] == {str(path): path.stat().st_size}
    assert [method["name"] for method in found["methods"]] == ["decode", "prefill"]
    assert found["pte"]["kernel_calls"] == {"aten::cumsum.out": 2}
    text = CliRunner().invoke(inspect, [str(exported / "twice/model.pte")]).output
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "weights stored twice 257.0 KiB 263,168 49.7%" in lines
    assert "XnnpackBackend 1" in lines


def test_data_that_may_be_a_neighbours_is_not_left_out_in_silence(place):
    root = place({"a.pte": "vulkan", "b.pte": "vulkan", "blob.ptd": DEFAULT_PTD})
    with pytest.raises(InputError, match=r"blob\.ptd may hold weights"):
        load_run(root / "a.pte")
    (root / "blob.ptd").rename(root / "b.ptd")
    assert sizes(root / "a.pte") == {"a.pte": (root / "a.pte").stat().st_size}


@pytest.mark.parametrize(
    ("program", "cut"), [("external", "m.ptd"), ("vulkan", "m.ptd"), ("external", "m.pte")]
)
def test_a_program_and_its_data_are_unread_together(place, program, cut):
    files = {"m.pte": program, "m.ptd": DEFAULT_PTD, "other.pte": "bare"}
    root = place({f"{side}/{name}": each for side in "ab" for name, each in files.items()})
    os.truncate(root / "b" / cut, 100)
    found = report(root / "a", root / "b")
    assert (found.verdict, found.findings, len(found.gaps)) == ("inconclusive", (), 2)
    assert found.bundle.base_bytes == found.bundle.head_bytes
