"""Libraries inside other files, and files that cannot be read."""

import io
import json
import os
import random
import shutil
import struct
import zipfile

import pytest

from bot.core.errors import InputError
from bot.formats.load import load_run
from bot.formats.run_file import decode_run, encode_run
from bot.report.html.page import render_html
from bot.report.text.comment import render_comment
from bot.tasks.files import compare_files
from tests.formats.test_native import ASSEMBLY, library, output, read_binary
from tests.programs import needs
from tests.scratch import DRPTE, tiny_program

pytestmark = needs("c++", "ar", "objcopy", "llvm-mc", "llvm-ar", "llvm-as")
NOISE = random.Random(0).randbytes(40_000)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    small, large = library(folder / "small"), library(folder / "large", "-DTABLE")
    return small.read_bytes(), large.read_bytes()


@pytest.fixture
def compared(tmp_path):
    def compare(base, head):
        for side, files in (("base", base), ("head", head)):
            for name, content in files.items():
                (tmp_path / side / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / side / name).write_bytes(content)
        return compare_files(tmp_path / "base", tmp_path / "head", tmp_path)

    return compare


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        for name, each in files.items():
            package.writestr(name, each)
    return content.getvalue()


def universal(*slices):
    place, table = 8 + 20 * len(slices), b""
    for cpu, each in zip((0x1000007, 0x100000C), slices, strict=True):
        table += struct.pack(">5I", cpu, 0, place, len(each), 0)
        place += len(each)
    return struct.pack(">II", 0xCAFEBABE, len(slices)) + table + b"".join(slices)


def mach_o(folder, cpu):
    (folder / "a.s").write_text(ASSEMBLY.format(table=64).replace(".space 5000", ".space 8"))
    built = folder / f"{cpu}.o"
    output("llvm-mc", f"-triple={cpu}-apple-macos11", "-filetype=obj", folder / "a.s", "-o", built)
    return built


def regressions(comparison):
    return {f.case: f for f in comparison.report.findings if f.severity == "regressed"}


def test_a_new_library_is_growth(compared, built):
    small, large = built
    comparison = compared({"a.so": small}, {"a.so": small, "new.so": large})
    assert list(regressions(comparison)) == ["new.so#0"]
    assert render_comment(comparison).startswith("## ❌")


@pytest.mark.parametrize("name", ["libk.so.1.{}", "libk.1.{}.dylib", "k-1.{}.0-release.aar"])
def test_a_new_version_is_no_new_library(compared, built, name):
    content = zipped({"jni/libk.so": built[1]}) if name.endswith("aar") else built[1]
    assert compared({name.format(4): content}, {name.format(5): content}).report.verdict == "clean"


@pytest.mark.parametrize("name", ["a.aar", "a.apk", "a.ipa"])
def test_a_library_grows_inside_a_package(compared, built, tmp_path, name):
    sides = [zipped({"lib/k": each, "assets/large": bytes(10**7)}) for each in built]
    comparison = compared(*({name: each} for each in sides))
    assert regressions(comparison)[f"{name}/lib/k#0"].ops["kernels::table"] == 40_000
    assert "kernels::look_up" in render_html(comparison)
    base = (tmp_path / "base" / name).rename(tmp_path / "other.apk")
    assert compare_files(base, tmp_path / "head" / name, tmp_path).report.findings == (
        comparison.report.findings
    )
    whole = json.loads(output(DRPTE, "inspect", base, "--format", "json"))
    assert (len(whole["programs"]), whole["size"]) == (2, len(sides[0]))


def test_the_rest_of_a_package_is_judged_too(compared):
    sides = ({"a.apk": zipped({"assets/words.txt": bytes(size)})} for size in (100, 9000))
    assert regressions(compared(*sides))["a.apk#0"].ops == {"assets/words.txt": 8900}


def test_packages_are_opened_three_deep(compared, built):
    def side(content):
        inner = zipped({"k.so": content, "d.jar": zipped({"k.so": content})})
        return {"a.apks": zipped({"b.apk": zipped({"c.jar": inner})})}

    comparison = compared(*map(side, built))
    assert list(regressions(comparison)) == ["a.apks/b.apk/c.jar/k.so#0"]
    assert "nested over 3 packages deep" in comparison.report.gaps[0].detail


def test_a_package_that_claims_to_be_huge_is_not_unpacked(compared, built):
    package = bytearray(zipped({"k.so": built[0]}))
    struct.pack_into("<I", package, package.rindex(b"PK\1\2") + 24, 3 * 2**30)
    files = {"a.so": built[0], "a.apk": bytes(package)}
    [gap] = compared({"a.so": built[0]}, files).report.gaps
    assert "unpacks to over 2 GiB" in gap.detail


def test_a_thin_archive_is_the_sum_of_its_members(tmp_path):
    objects = [library(tmp_path / "a", "-c"), library(tmp_path / "b", "-c", "-DTABLE")]
    output("ar", "qs", full := tmp_path / "full.a", *objects)
    for at, members in enumerate((objects, [full])):
        output("ar", "qsT", thin := tmp_path / f"{at}.a", *members)
        assert read_binary(thin).symbols == read_binary(full).symbols
    objects[1].unlink()
    with pytest.raises(InputError, match=r"Cannot read .*libk\.so"):
        read_binary(tmp_path / "0.a")


@pytest.mark.parametrize("form", ["gnu", "darwin"])
def test_an_archive_that_is_cut_between_members_is_damaged(tmp_path, form):
    member, archive = mach_o(tmp_path, "arm64"), tmp_path / "a.a"
    output(
        "llvm-ar", f"--format={form}", "qs", archive, member, shutil.copy(member, tmp_path / "b")
    )
    assert read_binary(archive).size == 2 * read_binary(member).size
    os.truncate(archive, archive.read_bytes().rindex(b"`\n") - 58)
    with pytest.raises(InputError, match="cut off"):
        read_binary(archive)


@pytest.mark.parametrize("compiler", ["gcc", "llvm"])
def test_a_member_for_link_time_optimization_grows(compared, built, tmp_path, compiler):
    def side(table):
        source, member = tmp_path / "table", tmp_path / "table.o"
        if compiler == "gcc":
            source.write_text(f"unsigned char table[] = {{{','.join(map(str, table))}}};")
            output("c++", "-flto", "-c", "-xc", source, "-o", member)
        else:
            text = "".join(f"\\{byte:02x}" for byte in table)
            source.write_text(f'@table = global [{len(table)} x i8] c"{text}"')
            output("llvm-as", source, "-o", member)
        (tmp_path / "plain.o").write_bytes(built[0])
        output("ar", "qS", archive := tmp_path / f"{len(table)}.a", member, tmp_path / "plain.o")
        return {"k.a": archive.read_bytes()}

    [finding] = regressions(compared(side(NOISE[:10]), side(NOISE))).values()
    assert finding.parts["(LTO code)"] > 39_000


def test_bytes_that_ship_and_are_not_loaded(compared, built, tmp_path):
    (data := tmp_path / "data").write_bytes(NOISE)
    (file := tmp_path / "k.so").write_bytes(built[0])
    output("objcopy", "--add-section", f".model={data}", file)
    head = {"a.so": file.read_bytes(), "b.so": built[0] + NOISE}
    found = regressions(compared(dict.fromkeys(head, built[0]), head))
    assert [each.parts for each in found.values()] == [
        {".model": 40_000},
        {"(appended data)": 40_000},
    ]


def test_every_cut_of_a_mach_o_file_is_damaged(tmp_path):
    slices = [mach_o(tmp_path, cpu).read_bytes() for cpu in ("x86_64", "arm64")]
    for content in (universal(*slices), slices[0]):
        (file := tmp_path / "k").write_bytes(content)
        assert read_binary(file).symbols["kernels::add"] in (48, 96)
        for length in range(len(content) - 1, 8, -1):
            os.truncate(file, length)
            with pytest.raises(InputError, match="cut off"):
                read_binary(file)


def test_a_universal_static_library_and_an_empty_one(compared, tmp_path):
    for cpu in (cpus := ("x86_64", "arm64")):
        output("llvm-ar", "--format=darwin", "qs", tmp_path / f"{cpu}.a", mach_o(tmp_path, cpu))
    both = universal(*((tmp_path / f"{cpu}.a").read_bytes() for cpu in cpus))
    files = {"k.xcframework/ios/k.a": both, "empty.a": b"!<arch>\n"}
    comparison = compared(files, files)
    assert comparison.report.verdict == "clean"
    assert comparison.head.binaries["k.xcframework/ios/k.a"].sections == {
        f"{cpu} __TEXT,{name}": 64 for cpu in cpus for name in ("__text", "__const")
    }
    assert "empty.a" in output(DRPTE, "inspect", tmp_path / "head")


@pytest.mark.parametrize("name", ["b.so", "b.apk", "b.pte"])
@pytest.mark.parametrize("length", [0, 30])
@pytest.mark.parametrize("side", [0, 1])
def test_a_bad_file_is_a_gap_and_stops_no_other(compared, built, tmp_path, name, length, side):
    whole = {"b.so": built[1], "b.apk": zipped({"k.so": built[1]}), "b.pte": tiny_program()}[name]
    sides = [{"a.so": each, name: whole} for each in built]
    sides[side][name] = whole[:length]
    comparison = compared(*sides)
    assert [each.case for each in comparison.report.findings] == ["a.so#0"]
    [gap] = comparison.report.gaps
    assert f"`{name}`" in gap.detail and f"{length} B" in gap.detail
    assert list(comparison.base.binaries) == list(comparison.head.binaries) == ["a.so"]


def test_a_section_of_a_type_that_lief_does_not_know(tmp_path):
    (source := tmp_path / "a.s").write_text('.section .model,"",@0x6fff4cf0\n.space 900')
    output("llvm-mc", "-triple=x86_64-linux", "-filetype=obj", source, "-o", tmp_path / "a.o")
    assert read_binary(tmp_path / "a.o").sections == {".model": 900}


def test_damage_anywhere_leaves_a_run_that_can_be_saved(built, tmp_path):
    member, dice, refused = mach_o(tmp_path, "arm64").read_bytes(), random.Random(0), 0
    (folder := tmp_path / "out").mkdir()
    (folder / "whole.so").write_bytes(built[0])
    for original in (member, built[0], zipped({"k": universal(member, member)})):
        for _ in range(60):
            content = bytearray(original)
            for _ in range(4):
                content[dice.randrange(-500, 500) % len(content)] = dice.choice(
                    [0, 0xFF, dice.randrange(256)]
                )
            (folder / "k.apk").write_bytes(content)
            loaded = load_run(folder)
            assert decode_run(encode_run(loaded), "run") == loaded
            refused += bool(loaded.unread)
    assert refused > 30


def test_inspect_shows_the_rest_of_a_folder(built, tmp_path):
    for name, content in {"a.so": built[1], "b.so": built[0][:99], "c.ptd": b"?"}.items():
        (tmp_path / name).write_bytes(content)
    printed = " ".join(output(DRPTE, "inspect", tmp_path).split())
    assert all(each in printed for each in ("kernels::table", "b.so is cut off", "not a PTD file"))


def test_a_file_of_another_kind_is_named_and_is_a_gap_if_it_differs(compared, built):
    files = {"a.so": built[0], "k.dll": b"MZ" * 1024}
    same = compared(files, files)
    assert same.report.verdict == "clean"
    assert "Not read: `k.dll` (2.0 KiB)" in render_comment(same)
    grown = compared(files, files | {"k.dll": b"MZ" * 4096})
    assert grown.report.verdict == "inconclusive"
    assert "`k.dll` (2.0 KiB → 8.0 KiB) was not read" in render_comment(grown)


def test_a_link_counts_unless_its_file_is_in_the_folder(built, tmp_path):
    (folder := tmp_path / "out").mkdir()
    for file in (folder / "a.so.1", tmp_path / "elsewhere"):
        file.write_bytes(built[0])
    for name, target in {"a.so": "a.so.1", "b.so": "../elsewhere", "loop": "loop"}.items():
        (folder / name).symlink_to(target)
    loaded = load_run(folder)
    assert (list(loaded.binaries), list(loaded.unread)) == (["a.so", "b.so"], ["loop"])
