import pytest

from bot.diff.comments import normalized


def alike(path, before, after):
    first, second = normalized(path, before.encode()), normalized(path, after.encode())
    return first is not None and first == second


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (
            "a.cpp",
            "int f(){return 1'000;}\n",
            "/* it's */\r\nint f() {\r\n return 1'000; // a\r\n}",
        ),
        ("a.h", "#define A \\\n  1\n", "#define A 1  // why\n"),
        ("a.fbs", "table A { a:int; }", "/// An A.\ntable A {\n  a: int;\n}\n"),
        ("a.wgsl", "let a = 1;", "// why\nlet a = 1;"),
        ("CMakeLists.txt", "set(A b)", '#[[ "a\n]]\nset(\n  A # why\n  b\n)\n'),
        ("setup.py", "f('a')", '"""Why."""\n# why\nf(\n    "a",\n)\n'),
        ("a.yaml", "a: [1, b]", "# why\na:\n  - 1\n  - 'b'\n"),
        ("pyproject.toml", "[project]\nname='a'", '[project] # a\nname = "a"\n[tool.black]\na=1'),
        ("CMakePresets.json", '{"a":1}', '{\n  "a": 1\n}'),
        ("a.sh", "#!/bin/sh\nmake\n", "#!/bin/sh\n# It's why.\n\nmake\n"),
    ],
)
def test_comments_and_formatting_do_not_count(path, before, after):
    assert alike(path, before, after)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.cpp", 'f("//a");', 'f("//b");'),
        ("a.cpp", 'f(R"x(" // a\n)x");', 'f(R"x(" // b\n)x");'),
        ("a.cpp", 'f(\'"\', "//a");', 'f(\'"\', "//b");'),
        ("a.cpp", "// a\nf();", "// a\\\nf();"),
        ("a.cpp", "// a\nf();", "// a\\ \nf();"),
        ("a.cpp", "/* *\\\n/ f(); /* */", "/* *\\\n/ g(); /* */"),
        ("a.cpp", "// a\rf();", "// a\rg();"),
        ("a.cpp", "a + +b", "a ++b"),
        ("a.cpp", "#define F(x) x\n", "#define F (x) x\n"),
        ("a.cpp", "#define A\nf();\n", "#define A f();\n"),
        ("a.cpp", "#include <a//b>\n", "#include <a//c>\n"),
        ("a.cpp", "#if 0\n#else\nf();\n#endif\n", "#if 0\n#else\ng();\n#endif\n"),
        ("a.fbs", "// a\\\ntable A {}", "// a\\\ntable B {}"),
        ("a.glsl", "a = ${N // 2};\n", "a = ${N // 4};\n"),
        ("a.glsl", "$if A:\n  f();\ng();", "$if A:\n  f();\n  g();"),
        ("a.cmake", 'set(A "\n# a\n")', 'set(A "\n# b\n")'),
        ("a.cmake", "set(A [=[\n# a\n]=])", "set(A [=[\n# b\n]=])"),
        ("a.cmake", "#[[ a ]] set(A)", "#[[ a ]] set(B)"),
        ("a.cmake", 'set(a"b")', 'set(a "b")'),
        ("a.cmake", "a()\nb()", "a() b()"),
        ("setup.py", '"a"\nf(__doc__)', '"b"\nf(__doc__)'),
        ("setup.py", "f(", "g("),
        ("a.yaml", "a: 1", "a: '1'"),
        ("a.yaml", "a: |\n  # a\n", "a: |\n  # b\n"),
        ("pyproject.toml", "[tool.setuptools]\na = 1", "[tool.setuptools]\na = true"),
        ("a.sh", "cat <<E\n#define A\nE", "cat <<E\n#define B\nE"),
        ("a.sh", "echo '\n# a\n'", "echo '\n# b\n'"),
        ("a.sh", "a \\\nb", "a \\\n# why\nb"),
        ("a.patch", "# a", "# b"),
    ],
)
def test_a_real_change_never_passes_for_a_comment(path, before, after):
    assert not alike(path, before, after)
