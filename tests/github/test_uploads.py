"""Artifacts that are large, or are refused."""

import io
import json
import zipfile

import pytest

from bot.github.client import archives
from bot.github.jobs import uploads
from tests.github.driver import failing
from tests.github.standin.world import zipped


def edited(name, old, new):
    return lambda files: files | {name: files[name].replace(old, new, 1)}


def bomb(files):
    content = bytearray(zipped({"head-0.json": "0" * 100}))
    size = content.rindex(b"PK\x01\x02") + 24
    content[size : size + 4] = (2**31).to_bytes(4, "little")
    return bytes(content)


def bzipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("manifest.json", files["manifest.json"])
    return content.getvalue()


def of_another_commit(files):
    return files | {"head-0.json": files["base-0.json"]}


@pytest.mark.parametrize(
    ("tamper", "why"),
    [
        (lambda files: b"not a zip", "not a sound archive"),
        (lambda files: b"", "not a sound archive"),
        (lambda files: zipped(files)[:-40], "not a sound archive"),
        (lambda files: {f"{n}{'x' * 60_000}": "" for n in range(80)}, "too many files"),
        (bomb, "over the limit of 128 MiB"),
        (bzipped, "compressed as GitHub never does"),
        (lambda files: files | {"head-0.json": files["head-0.json"][:99]}, "cut off"),
        (lambda files: files | {"manifest.json": "[" * 100_000}, "damaged"),
        (lambda files: {"head-0.json": files["head-0.json"]}, "no manifest.json"),
        (lambda files: {k: v for k, v in files.items() if "base" not in k}, "one side"),
        (edited("manifest.json", b'"format":1', b'"format":2'), "another drpte"),
        (edited("manifest.json", b'"pull":1', b'"pull":7'), "for PR 7"),
        (edited("head-0.json", b'"passed"', b'"@everyone"'), "not a Run"),
        (of_another_commit, "holds a Run of"),
    ],
)
def test_a_bad_artifact_is_refused_and_the_comment_says_so(hub, tamper, why):
    number = hub.open_pull()
    hub.finish(number, tamper=tamper)
    hub.deliver()
    assert "Artifact Refused" in hub.heading(number)
    assert why in hub.text(number)
    assert (hub.labels_of(number), hub.check(number)) == ({"drpte: inconclusive"}, "failure")


def with_big_programs(files):
    """As upstream's: the JSON lies among PTEs that are far larger."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(f"{name}.pte", bytes(8 * archives.MIB))
            archive.writestr(name, data)
    return content.getvalue()


def test_only_the_json_of_a_large_artifact_is_downloaded(hub):
    number = hub.open_pull()
    hub.finish(number, failing, tamper=with_big_programs)
    [artifact] = hub.artifacts.values()
    artifact["size_in_bytes"] = 2500 * archives.MIB
    hub.blob_seconds = 25  # so the link expires on the way
    hub.deliver()
    assert "1 New Failure" in hub.heading(number)
    assert hub.blob_bytes < 2 * archives.MIB


@pytest.mark.parametrize(("limit", "heading"), [(32, "1 New Failure"), (16, "Artifact Refused")])
def test_a_host_with_no_ranges_is_read_whole_within_a_limit(hub, monkeypatch, limit, heading):
    monkeypatch.setattr(archives, "MAX_DOWNLOADED_BYTES", limit * archives.MIB)
    hub.serves_ranges = False
    number = hub.open_pull()
    hub.finish(number, failing, tamper=with_big_programs)
    hub.deliver()
    assert heading in hub.heading(number)


def test_too_many_cases_are_refused(hub):
    case = '{"test":"","index":%d,"flow":"","outcome":"passed"},'
    many = "".join(case % index for index in range(uploads.MAX_CASES))
    number = hub.open_pull()
    hub.finish(number, tamper=edited("head-0.json", b'"cases":[', b'"cases":[' + many.encode()))
    hub.deliver()
    assert "more than 400,000 cases" in hub.text(number)


def test_a_jobs_error_is_shown_as_text(hub):
    def fail(files):
        manifest = json.loads(files["manifest.json"]) | {"error": "There is no flow @team."}
        return {"manifest.json": json.dumps(manifest)}

    number = hub.open_pull()
    hub.finish(number, tamper=fail)
    hub.deliver()
    assert "Not Measured" in hub.heading(number)
    assert "`There is no flow @team.`" in hub.text(number)
