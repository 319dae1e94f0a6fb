import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from bot.cli.compare import compare
from tests.formats.reports import SAMPLES, sample

BASE, HEAD = SAMPLES / "base.csv", SAMPLES / "head.csv"


def invoke(repo, *arguments):
    arguments = [*map(str, arguments), "--repo", str(repo)]
    return CliRunner().invoke(compare, arguments, catch_exceptions=False)


@pytest.mark.parametrize("output_format", ["text", "markdown", "json", "tsv", "html"])
def test_every_format_shows_the_regression(tmp_path, output_format):
    result = invoke(tmp_path, BASE, HEAD, "--format", output_format)
    assert result.exit_code == 1
    assert "test_neg_shapes[xnnpack]" in result.stdout


@pytest.mark.parametrize(
    ("head", "verdict", "status"),
    [(BASE, "clean", 0), (SAMPLES / "traps.json", "regressed", 1), (None, "inconclusive", 3)],
)
def test_exit_status(tmp_path, head, verdict, status):
    (tmp_path / "other.csv").write_text(sample("base.csv").replace("test_", "test_other_"))
    result = invoke(tmp_path, BASE, head or tmp_path / "other.csv", "--format", "json")
    assert (json.loads(result.stdout)["verdict"], result.exit_code) == (verdict, status)


def test_the_repositorys_settings_apply(tmp_path):
    (head := tmp_path / "head.csv").write_text(sample("base.csv").replace("1.001", "4.100"))
    assert invoke(tmp_path, BASE, head).exit_code == 1
    (tmp_path / ".github").mkdir()
    (tmp_path / ".github/drpte.toml").write_text("[thresholds]\nsize_bytes = 4096\n")
    assert invoke(tmp_path, BASE, head).exit_code == 0


def test_bad_input_is_one_line(tmp_path):
    (cut := tmp_path / "cut.json").write_text(sample("traps.json")[:999])
    command = [sys.executable, "-c", "from bot.cli.main import main; main()", "compare", BASE, cut]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"drpte: {cut} is cut off")
    assert done.stderr.count("\n") == 1
