"""The terminal keeps names whole, and a log short."""

import io

import pytest
from rich.console import Console

from bot.cli.printing import progress_bars
from bot.report.text.terminal import print_comparison
from tests.builders import case, comparison, failed, undelegated

FAILS, FALLS = "test_a_sum_of_shapes(1, 2)_with_a_space", "test_linear_feature_sizes_and_more"
GROWS = "test_" + "long_" * 15


@pytest.mark.parametrize("width", [60, 80, 200])
def test_no_name_is_broken_and_only_names_and_commands_overflow(width):
    base = [case(name) for name in (FAILS, FALLS, GROWS)]
    head = [failed(FAILS), undelegated(FALLS), case(GROWS, size=9000)]
    console = Console(file=io.StringIO(), width=width)
    print_comparison(comparison(base, head), console)
    lines = console.file.getvalue().splitlines()
    starts = [
        line[at:] for line in lines for at in range(len(line)) if line.startswith("test_", at)
    ]
    assert len(starts) >= 4
    assert all(each.startswith((FAILS, FALLS, GROWS, "test_ops")) for each in starts)
    wide = [line for line in lines if len(line) > width]
    assert all(GROWS in line or "drpte run" in line for line in wide)


def test_a_table_that_fits_stays_a_table():
    console = Console(file=io.StringIO(), width=100)
    print_comparison(comparison([case("a")], [case("a", size=4096)]), console)
    assert "  Case        Base     PR       Change            Where\n" in console.file.getvalue()


@pytest.mark.parametrize(
    ("seconds_a_test", "counts"),
    [(1, []), (10, ["3/8, about 50 s left", "6/8, about 20 s left"])],
    ids=["quick", "slow"],
)
def test_a_log_gets_a_line_at_each_end_and_few_between(monkeypatch, capsys, seconds_a_test, counts):
    monkeypatch.setattr("time.monotonic", lambda: done * seconds_a_test)
    done = 0
    with progress_bars(animated=False) as progress:
        for done in (*range(9), 8):
            progress("head", done, 8)
        progress("rerun", 0, None)
    assert capsys.readouterr().err.strip().splitlines() == [
        *(f"head: {count}" for count in ["0/8", *counts, "8/8"]),
        "rerun",
    ]
