import os
import threading

import pytest

from bot.core.errors import InputError
from bot.core.run import Shard
from bot.formats.load import load_run
from bot.formats.run_file import MAX_RUN_BYTES, encode_run, read_run
from bot.formats.upstream.reports import MAX_REPORT_BYTES
from tests.builders import case, run
from tests.formats.reports import sample


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def test_a_folder_as_upstream_uploads_it(tmp_path):
    files = {
        "test-report-xnnpack-operators/test-report-xnnpack-operators.json": sample("traps.json"),
        "test-report-xnnpack-models/test-report-xnnpack-models.csv": sample("base.csv"),
        "test-report-xnnpack-models/golden-artifacts/xnnpack/alexnet.pte": "not read",
        "metadata.json": '{"job": 1}',
    }
    loaded = load_run(write(tmp_path, files))
    assert (loaded.origin, len(loaded.cases), loaded.gaps) == ("upstream", 14 + 6, ())


def test_one_empty_report_in_a_folder_is_a_gap(tmp_path):
    files = {"a.json": sample("traps.json"), "b.json": '{"exitcode": 5, "tests": []}'}
    [gap] = load_run(write(tmp_path, files)).gaps
    assert "b.json` has no test" in gap.detail


def test_shards_merge_and_a_lost_one_is_a_gap(tmp_path):
    shards = {
        f"{i}/run.json": encode_run(run(case(f"test_{i}"), shard=Shard(i, 2))) for i in (1, 2)
    }
    merged = load_run(write(tmp_path, shards))
    assert (len(merged.cases), merged.gaps) == (2, ())
    (tmp_path / "2/run.json").unlink()
    assert [gap.kind for gap in load_run(tmp_path).gaps] == ["lost_shard"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"b.json": sample("traps.json")[:500]}, "cut off"),
        ({"b.json": ""}, "is empty"),
        ({"test-report-vulkan.csv": "<html>Not Found</html>"}, "not a file that"),
        ({"b.json": encode_run(run(case()))}, "mixes kinds"),
        ({"model.pte": ""}, "mixes kinds"),
        ({"b.csv": sample("head.csv")}, "two different results"),
    ],
)
def test_a_bad_file_spoils_its_folder(tmp_path, other, message):
    with pytest.raises(InputError, match=message):
        load_run(write(tmp_path, {"a.csv": sample("base.csv"), **other}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04\x14\x00", "Unzip it"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a file that"),
        (b"name,age\na,1\n", "not a file that"),
        (b"[1, 2]", "not a file that"),
        (b'{"schema": 1, "verdict": "clean", "findings": []}', "not a file that"),
        (b'{"schema": 99, "cases": []}', "Upgrade drpte"),
        (encode_run(run(case()))[:-9], "cut off"),
    ],
)
def test_other_files(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_run(write(tmp_path, {"file": content}) / "file")


def test_absent_paths(tmp_path):
    with pytest.raises(InputError, match="holds no Run"):
        load_run(tmp_path)
    for name in ("run.json", "model.pte"):
        with pytest.raises(InputError, match="Cannot read"):
            load_run(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_run_as_windows_saves_it(tmp_path, encoding):
    original = run(case("test_é"))
    path = write(tmp_path, {"run": encode_run(original).decode().encode(encoding)}) / "run"
    assert load_run(path) == read_run(path) == original


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[sample("base.csv")], daemon=True).start()
    assert len(load_run(pipe).cases) == 6


@pytest.mark.parametrize(
    ("start", "limit"),
    [("{", MAX_RUN_BYTES), (sample("base.csv"), MAX_REPORT_BYTES)],
    ids=["json", "csv"],
)
def test_size_limits(tmp_path, start, limit):
    path = write(tmp_path, {"large": start + " " * 8}) / "large"
    os.truncate(path, limit + 1)
    with pytest.raises(InputError, match=r"over [\d,]+ MiB"):
        load_run(path)
