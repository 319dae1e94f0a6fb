import pytest

from bot.core.words import percent_change, size


@pytest.mark.parametrize(
    ("count", "text"),
    [(0, "0 B"), (1023, "1,023 B"), (265_728, "259.5 KiB"), (-13_935_776, "-13.29 MiB")],
)
def test_size(count, text):
    assert size(count) == text


@pytest.mark.parametrize(
    ("before", "after", "text"),
    [(100, 199, "+99%"), (1000, 973, "-2.7%"), (10**9, 10**9 + 1, "+0.00%"), (0, 5, "")],
)
def test_percent_change(before, after, text):
    assert percent_change(before, after) == text
