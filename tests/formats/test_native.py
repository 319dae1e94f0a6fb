"""Native files from a real compiler, held against binutils and LLVM."""

import json
import re
import subprocess
from collections import Counter

import pytest

from bot.core.errors import InputError
from bot.formats.native.containers import content_of
from bot.formats.native.names import group_of
from bot.formats.native.reader import measure_binary
from bot.report.html.page import render_html
from bot.report.text.comment import render_comment
from bot.tasks.files import compare_files
from tests.programs import needs
from tests.scratch import DRPTE

pytestmark = needs("c++", "nm", "size", "strip")

SOURCE = """
namespace kernels {
template <typename T> __attribute__((noinline)) T twice(T x) { return x * 2 + T(1) / x; }
struct Base { Base(); virtual int get(); };
Base::Base() {}
int Base::get() { return twice(3) + twice(4.0) + twice(5L); }
const char* where() { return __FILE__; }
char scratch[512];
#ifdef TABLE
static const int table[10000] = {1, 2, 3};
int look_up(int at) { return table[at]; }
#endif
}
"""
ASSEMBLY = """
.text
.globl __ZN7kernels3addEii
__ZN7kernels3addEii: .space 48, 0x90
_helper: .space 16, 0x90
.section __TEXT,__const
__ZN7kernelsL5tableE: .space {table}, 1
.section __DWARF,__debug_info,regular,debug
.space 5000
"""


def read_binary(path):
    return measure_binary(content_of(path), path)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def library(folder, *flags):
    folder.mkdir(parents=True)
    (folder / "kernels.cpp").write_text(SOURCE)
    output("c++", "-shared", "-fPIC", *flags, folder / "kernels.cpp", "-o", folder / "libk.so")
    return folder / "libk.so"


def test_sections_and_symbols_agree_with_size_and_nm(tmp_path):
    file = library(tmp_path / "a", "-DTABLE", "-g", f"-ffile-prefix-map={tmp_path}/a/=")
    binary = read_binary(file)
    rows = re.findall(r"(?m)^(\.\S+) +(\d+) +([1-9]\d*)$", output("size", "-A", file))
    assert binary.sections == {name: int(size) for name, size, _ in rows}
    assert binary.size == int(output("size", file).split()[-3]) == sum(binary.symbols.values())
    listed = re.findall(r"(?m)^(\w+) (\w+) \w (.+)", output("nm", "-SC", file))
    by_place = {place: (name, int(size, 16)) for place, size, name in listed}
    expected = Counter()
    for name, size in by_place.values():
        expected[group_of(name)] += size
    assert {n: size for n, size in binary.symbols.items() if "unnamed" not in n} == expected
    assert (expected["kernels::table"], expected["kernels::scratch"]) == (40_000, 512)
    assert sum("twice" in name for name, _ in by_place.values()) == 3
    assert [name for name in binary.symbols if "twice" in name] == ["kernels::twice<…>"]


def test_growth_names_its_symbol_or_else_its_section(tmp_path):
    base, head = library(tmp_path / "a"), library(tmp_path / "b", "-DTABLE")
    for sides in ((base, head), (base.parent, head.parent)):
        compared = compare_files(*sides, tmp_path)
        assert (compared.report.verdict, compared.report.gaps) == ("regressed", ())
        assert re.search("`libk.so` grew: .*`kernels::table` \\+39.1 KiB", render_comment(compared))
    assert "kernels::look_up" in render_html(compared)
    assert compare_files(head, base, tmp_path).report.findings[0].kind == "binary_shrank"
    output("strip", head)
    comment = render_comment(compare_files(base, head, tmp_path))
    assert re.search("`.rodata` \\+39.1 KiB.* stripped", comment)


@pytest.mark.parametrize("folder", ["a", "abcd"])
def test_debug_information_and_build_paths_are_no_growth(tmp_path, folder):
    base = library(tmp_path / folder, "-Wl,-rpath,/a")
    head = library(tmp_path / ("deep/" * 300), "-g", f"-Wl,-rpath,{'/far' * 400}")
    report = compare_files(base, head, tmp_path).report
    assert (report.verdict, report.findings) == ("clean", ())


@needs("cmake")
def test_a_search_path_that_was_rewritten_is_no_growth(tmp_path):
    sizes = set()
    for name in ("a", "far" * 60):
        file = library(tmp_path / name, f"-Wl,-rpath,/{name}/lib:/opt")
        script = tmp_path / "install.cmake"
        script.write_text(f'file(RPATH_SET FILE "{file}" NEW_RPATH "$ORIGIN")')
        output("cmake", "-P", script)
        sizes.add(read_binary(file).sections[".dynstr"])
    assert len(sizes) == 1


def test_zeros_that_shrink_do_not_excuse_bytes_that_ship(tmp_path):
    base = library(tmp_path / "a", "-Dscratch=scratch[400]")
    compared = compare_files(base, library(tmp_path / "b", "-DTABLE"), tmp_path)
    assert compared.report.verdict == "regressed"
    assert re.search("`kernels::table` \\+39.1 KiB, `kernels::scratch` -", render_comment(compared))


@needs("ar")
def test_a_static_library_is_the_sum_of_its_objects(tmp_path):
    objects = [library(tmp_path / "a", "-c"), library(tmp_path / "b", "-c", "-DTABLE")]
    output("ar", "qs", archive := tmp_path / "libk.a", *objects)
    assert read_binary(archive).size == sum(read_binary(each).size for each in objects)
    assert read_binary(archive).symbols["kernels::table"] == 40_000
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off"):
        read_binary(archive)


def test_a_budget_holds_for_a_binary(tmp_path):
    base, head = library(tmp_path / "a"), library(tmp_path / "b", "-DTABLE")
    (tmp_path / ".github").mkdir()
    (tmp_path / ".github/drpte.toml").write_text('budgets = {"*.so" = "20 KiB"}')
    comment = render_comment(compare_files(base, head, tmp_path))
    assert "The budget for `*.so` is exceeded in `libk.so`" in comment


def test_inspect_and_a_damaged_file(tmp_path):
    file = library(tmp_path / "a", "-DTABLE")
    assert re.search(r"kernels::table +39.1 KiB +40,000", output(DRPTE, "inspect", file.parent))
    whole = json.loads(output(DRPTE, "inspect", file, "--format", "json"))
    assert whole["binary"]["sections"][".rodata"] >= 40_000
    content = file.read_bytes()
    for length in (4, 100, len(content) // 2, len(content) - 200):
        file.write_bytes(content[:length])
        with pytest.raises(InputError, match="cut off"):
            read_binary(file)


@needs("llvm-mc", "lld", "llvm-size", "llvm-strip")
def test_mach_o(tmp_path):
    def dylib(name, table):
        source, built, linked = (tmp_path / f"{name}.{end}" for end in ("s", "o", "dylib"))
        source.write_text(ASSEMBLY.format(table=table))
        output("llvm-mc", "-triple=x86_64-apple-macos11", "-filetype=obj", source, "-o", built)
        platform = ("-arch", "x86_64", "-platform_version", "macos", "11", "11")
        output("lld", "-flavor", "darwin", "-dylib", *platform, built, "-o", linked)
        return linked

    base, head = dylib("base", 64), dylib("head", 40_000)
    binary = read_binary(head)
    rows = re.findall(r"Section (\w+): (\d+)", output("llvm-size", "-m", head))
    assert binary.sections == {f"__TEXT,{name}": int(size) for name, size in rows}
    assert binary.symbols == {"kernels::add": 48, "helper": 16, "kernels::table": 40_000}
    assert read_binary(tmp_path / "head.o").size == 40_064
    assert compare_files(base, head, tmp_path).report.findings[0].ops == {"kernels::table": 39_936}
    output("llvm-strip", "-x", head)
    assert read_binary(head).symbols is None


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("void a::f<int, b::C<2> >(int, char const*)", "a::f<…>"),
        ("a::C<int>::get() const [clone .isra.0] [clone .cold]", "a::C<…>::get"),
        ("a::(anonymous namespace)::f(int)::{lambda(long)#2}::operator()(long) const", "a::f"),
        ("a::f(int)::table", "a::f::table"),
        ("bool a::operator< <int>(int, int)", "a::operator<"),
        ("a::C::operator()(int) &&", "a::C::operator()"),
        ("operator new[](unsigned long)", "operator new[]"),
        ("vtable for a::C<int>", "vtable for a::C<…>"),
        ("xnn_f32_gemm.constprop.0", "xnn_f32_gemm"),
        ("counter.12", "counter"),
        ("CSWTCH.41", ""),
        (".L.str.3", ""),
    ],
)
def test_symbols_are_grouped(name, group):
    assert group_of(name) == group
