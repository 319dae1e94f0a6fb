"""Bundled programs, and files that Git LFS has not fetched."""

import os
import shutil

import pytest
from click.testing import CliRunner

from bot import api
from bot.cli.inspect import inspect
from bot.core.errors import InputError
from bot.formats.load import load_pair
from tests.formats.reports import SAMPLES
from tests.scratch import Scratch

suite = pytest.mark.suite


@suite
def test_a_bundle_has_the_facts_of_its_program(exported):
    bundle, program = exported / "bundled/model.bpte", exported / "twins/model.pte"
    assert bundle.stat().st_size > program.stat().st_size + 18_000
    assert api.read_pte(bundle) == api.read_pte(program)
    assert api.compare(*load_pair(program, bundle)).verdict == "clean"
    assert [case.pte for case in api.load(bundle.parent).cases] == [api.read_pte(program)]
    assert "Only the program counts" in CliRunner().invoke(inspect, [str(bundle)]).output


@suite
def test_a_cut_bundle_is_damaged(exported, tmp_path):
    cut = shutil.copy(exported / "bundled/model.bpte", tmp_path)
    for length in (200_000, 64, 8):
        os.truncate(cut, length)
        with pytest.raises(InputError, match="cut off or damaged"):
            api.read_pte(cut)


@suite
def test_an_export_may_write_only_a_bundle(exported, tmp_path):
    settings = f'export = "cp {exported}/bundled/model.bpte ."'
    result = Scratch.application(tmp_path, {".github/drpte.toml": settings}).drpte(
        "measure", "main"
    )
    assert result.cases("head")["model.bpte#0"].pte == api.read_pte(exported / "twins/model.pte")


@pytest.mark.parametrize("name", ["model.pte", "model.bpte", "model.ptd", "report.json"])
def test_only_a_pointer_gets_the_hint_about_lfs(tmp_path, name):
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(InputError, match="git lfs pull"):
            api.load(path)
    (tmp_path / name).write_text("something else")
    with pytest.raises(InputError) as refusal:
        api.load(tmp_path / name)
    assert "git lfs" not in str(refusal.value)


def test_a_pointer_among_reports_is_not_skipped(tmp_path):
    shutil.copy(SAMPLES / "base.csv", tmp_path)
    (tmp_path / "vulkan.csv").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match=r"vulkan\.csv is a Git LFS pointer"):
        api.load(tmp_path)
