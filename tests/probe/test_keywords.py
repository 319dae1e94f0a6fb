import pytest

from bot.probe.runner.unimportable import could_select


@pytest.mark.parametrize(
    ("keyword", "expected"),
    [
        ("", True),
        ("test_mobilenet_v2", False),
        ("test_mobilenet_v2 and static_shapes", False),
        ("conformer", True),
        ("test_conformer[xnnpack-static_shapes]", True),
        ("not conformer", True),
        ("not test_mobilenet_v2", True),
        ("test_mobilenet_v2 or audio", True),
    ],
)
def test_could_select(tmp_path, keyword, expected):
    file = tmp_path / "test_audio.py"
    file.write_text("IDS = ['static_shapes']\ndef test_conformer(test_runner): ...")
    assert could_select(keyword, file, ["xnnpack"]) is expected
