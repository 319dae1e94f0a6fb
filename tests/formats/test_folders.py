"""What counts in two compared folders, whatever it is called and wherever it lies."""

import json
from pathlib import Path

import pytest

from bot.core.binary import Binary
from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.settings import Settings
from bot.formats.load import load_run
from bot.formats.run_file import decode_run, encode_run
from bot.report.text.comment import render_comment
from tests.builders import case, kinds, run
from tests.formats.test_containers import built, compared, pytestmark, regressions, zipped
from tests.formats.test_native import library, output
from tests.scratch import tiny_program

__all__ = ["built", "compared", "pytestmark"]
REPORT = Path(__file__).parent / "samples/base.csv"


def pointer(size):
    return b"version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize %d\n" % (size, size)


def test_a_library_that_left_a_folder_named_executorch_is_a_gap(compared, built):
    head = {"executorch/arm64/k.so": built[0]}
    [gap] = compared(head | {"executorch/x86/k.so": built[0]}, head).report.gaps
    assert "executorch/x86/k.so" in gap.detail


def test_a_new_library_in_a_folder_named_executorch_is_growth(compared, built):
    added = compared({"a.so": built[0]}, {"a.so": built[0], "executorch/k.so": built[1]})
    assert list(regressions(added)) == ["executorch/k.so#0"]


def test_a_run_of_format_1_tells_the_wheels_libraries_by_their_names():
    sized = run(case(), binaries={"executorch/_C.so": Binary(9000, "", {".text": 9000})})
    stored = decode_run(json.dumps(json.loads(encode_run(sized)) | {"schema": 1}).encode(), "run")
    for sides in ((stored, run(case())), (run(case()), stored)):
        assert compare(*sides, Settings()).report.verdict == "clean"
    assert compare(sized, run(case()), Settings()).report.verdict == "inconclusive"


def test_a_windows_library_is_not_damaged_and_is_a_gap_only_if_it_differs(
    compared, built, tmp_path
):
    def side(size):
        (source := tmp_path / "k.s").write_text(f".globl table\ntable: .space {size}")
        member, archive = tmp_path / "k.obj", tmp_path / f"{size}.lib"
        output("llvm-mc", "-triple=x86_64-windows-msvc", "-filetype=obj", source, "-o", member)
        output("llvm-ar", "rs", archive, member)
        # Microsoft's tools write a second index, with its numbers the other way round.
        content, index = archive.read_bytes(), b"\1\0\0\0\xa0\0\0\0\1\0\0\0\1\0table\0"
        end = 68 + int(content[56:66])
        second = content[8:56] + b"%-10d`\n" % len(index) + index
        return {"a.so": built[0], "k.lib": content[:end] + second + content[end:]}

    same = compared(side(8), side(8))
    assert same.report.verdict == "clean"
    measured = run(case(), unread=same.head.unread)
    assert not compare(measured, measured, Settings(binaries=("*.lib",))).report.gaps
    [gap] = compared(side(8), side(16)).report.gaps
    assert "format that drpte does not read" in gap.detail


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("libbig.so", pointer(10**6), pointer(9 * 10**7)),
        ("k.dll", b"MZ\x90\0one", b"MZ\x90\0two"),
        ("k.dll", b"MZ\x90\0one", b""),
        ("k.dll", b"MZ\x90\0one", None),
        ("tool", None, b"MZ\x90\0one"),
        ("model.bin", tiny_program(), tiny_program() + b"\0"),
        ("m.pte", b"cut", b"off"),
    ],
    ids=["pointer", "changed", "emptied", "lost", "by its magic", "program", "damaged"],
)
def test_code_that_is_not_read_is_a_gap_if_it_differs(compared, built, name, before, after):
    base, head = (
        {"a.so": built[0]} | ({} if each is None else {name: each}) for each in (before, after)
    )
    [gap] = compared(base, head).report.gaps
    assert name in gap.detail
    assert ("Git LFS pointer" in gap.detail) == (name == "libbig.so")
    assert compared(head | base, head | base).report.verdict == "clean"


def test_other_files_are_named_by_their_change_and_leave_the_verdict(compared, built):
    same = {"a.so": built[0], "LICENSE": bytes(10**6)}
    headers = {f"include/{number}.h": bytes(1024) for number in range(10)}
    base = same | {"tokenizer.json": bytes(9216), "x.log": bytes(1024)}
    comparison = compared(base, same | headers | {"x.log": bytes(5120)})
    assert comparison.report.verdict == "clean"
    assert (
        "Not read: `tokenizer.json` (9.0 KiB → absent), `x.log` (1.0 KiB → 5.0 KiB), "
        "`include/0.h` (absent → 1.0 KiB), `include/1.h` (absent → 1.0 KiB) "
        "and 9 more (976.6 KiB → 984.6 KiB)."
    ) in render_comment(comparison)


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("app-3f9a1c7.apk", "app-77b01de.apk"),
        ("1.0.0/k.aar", "1.0.1/k-SNAPSHOT.aar"),
        ("lib/libk.so", "lib64/libk.so"),
    ],
)
def test_only_the_growth_of_a_renamed_file_counts(compared, built, old, new, grows):
    def content(library):
        packed = {f"{abi}/libk.so": built[0] for abi in ("x86", "x86_64")} | {
            "arm/libk.so": library
        }
        return library if new.endswith(".so") else zipped(packed)

    comparison = compared({old: content(built[0])}, {new: content(built[grows])})
    assert sorted(kinds(comparison)) == ["binary_grew"] * grows + ["renamed"]
    assert all(each.base_bytes for each in regressions(comparison).values())
    assert not comparison.report.gaps
    assert f"was `{old}`" in render_comment(comparison)


def test_a_library_that_is_not_read_can_move_too(compared, built):
    sides = ({"a.so": built[0], f"{folder}/k.dll": b"MZ"} for folder in ("1.0", "1.1"))
    assert compared(*sides).report.verdict == "changed"


def test_another_library_does_not_stand_for_one_that_is_lost(compared, built):
    comparison = compared({"libssl.so": built[1]}, {"libdsp.so": built[0]})
    assert list(regressions(comparison)) == ["libdsp.so#0"]


def test_hidden_folders_are_read_unless_a_tool_keeps_them_for_itself(compared, built):
    names = (".libs/k.so", ".libs/._k.so", ".git/lfs/k.so", ".venv/k.so")
    sides = (
        dict.fromkeys(names, each) | {"a.so": built[0], ".venv/pyvenv.cfg": b""} for each in built
    )
    assert list(regressions(compared(*sides))) == [".libs/k.so#0"]


def test_a_hidden_copy_of_a_run_is_no_shard(tmp_path):
    (tmp_path / ".backup").mkdir()
    (tmp_path / "run.json").write_bytes(encode_run(run(case())))
    (tmp_path / ".backup/run.json").write_bytes(b"{")
    assert len(load_run(tmp_path).cases) == 1


def test_libraries_beside_a_report_are_not_dropped(compared, built):
    with pytest.raises(InputError, match=r"mixes kinds of file: .*base\.csv and .*k\.so"):
        compared(*({"k.so": each, "base.csv": REPORT.read_bytes()} for each in built))


@pytest.mark.parametrize("text", [b'{"tests": 5}', b'{"tests": ["a"]}', b'{"schema":1,"cases":2}'])
def test_a_file_that_only_looks_like_results_stops_no_library(compared, built, text):
    sides = ({"k.so": each, "metrics.json": text} for each in built)
    assert list(regressions(compared(*sides))) == ["k.so#0"]


def test_a_model_that_left_a_package_is_a_gap_unless_it_was_renamed(compared):
    base, renamed = ({"a.apk": zipped({name: bytes(9000)})} for name in ("m.pte", "new.pte"))
    [gap] = compared(base, {"a.apk": zipped({})}).report.gaps
    assert "lacks `a.apk/m.pte`" in gap.detail
    assert kinds(compared(base, renamed)) == ["renamed"]


def test_a_library_that_is_now_packed_unstripped_grew(compared, tmp_path):
    whole = library(tmp_path / "built", "-g")
    output("objcopy", "--strip-all", whole, stripped := tmp_path / "stripped")
    contents = stripped.read_bytes(), whole.read_bytes()
    comparison = compared(*({"k.so": each, "a.apk": zipped({"k.so": each})} for each in contents))
    [(name, found)] = regressions(comparison).items()
    assert (name, found.base_bytes, found.head_bytes) == ("a.apk/k.so#0", *map(len, contents))
    assert "(symbols and debug information)" in render_comment(comparison)


def test_a_file_of_debug_information_does_not_ship(compared, built, tmp_path):
    whole = library(tmp_path / "built", "-g", "-DTABLE")
    output("objcopy", "--only-keep-debug", whole, debug := tmp_path / "debug")
    base = {"k.so": built[1]}
    assert compared(base, base | {"k.so.debug": debug.read_bytes()}).report.verdict == "clean"
