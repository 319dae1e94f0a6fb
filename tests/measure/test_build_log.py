"""The error that a failed build is reported with, from real tools."""

import subprocess

import pytest

from bot.measure.env.build_log import first_error
from tests.programs import needs

pytestmark = needs("c++", "make")

UNKNOWN = "int main() { return nothing; }"
COPIES = "#include <vector>\n#include <memory>\nstd::vector<std::unique_ptr<int>> a, b = a;"


@pytest.mark.parametrize(
    ("code", "recipe", "start"),
    [
        (UNKNOWN, "c++ main.cpp", "src/main.cpp:1: "),
        (UNKNOWN, "c++ -fdiagnostics-color=always main.cpp", "src/main.cpp:1: "),
        (UNKNOWN, "-c++ -c probe.cpp\n\tc++ main.cpp", "src/main.cpp:1: "),
        (COPIES, "c++ -c main.cpp", "src/main.cpp:3: "),
        ("int f(); int main() { return f(); }", "c++ -g main.cpp", "src/main.cpp:1: undefined"),
        ("int main() {}", "c++ main.cpp -lnothere", "cannot find -lnothere"),
    ],
)
def test_the_first_error_names_a_line_of_the_repository(tmp_path, code, recipe, start):
    (tmp_path / "src").mkdir()
    files = {"main.cpp": code, "probe.cpp": "#include <absent.h>", "Makefile": f"all:\n\t{recipe}"}
    for name, text in files.items():
        (tmp_path / "src" / name).write_text(text + "\n")
    with (tmp_path / "log").open("w") as log:
        subprocess.run(["make", "-C", "src"], cwd=tmp_path, stdout=log, stderr=log)
    assert first_error(tmp_path / "log", tmp_path).startswith(start)
