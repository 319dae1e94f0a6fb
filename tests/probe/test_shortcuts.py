"""Shortcuts change no result, and apply only where they pass their check."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from bot import api
from tests.scratch import Scratch

pytestmark = pytest.mark.suite


def turned_off(cache, *arguments):
    command = [sys.executable, "-m", "tests.probe.changed_torch", cache, *arguments]
    return subprocess.check_output(command, text=True).split()


def test_each_is_checked_once_and_is_off_where_torch_has_changed_under_it(tmp_path):
    assert turned_off(tmp_path) == []
    assert turned_off(tmp_path, "changed") == [
        "export_each_pattern_once",
        "export_no_pattern_that_cannot_match",
        "replay_kernel_overrides",
        "search_histograms_in_numpy",
        "share_programs",
    ]


def test_results_are_the_same_without_shortcuts_and_with_other_workers(tmp_path, monkeypatch):
    flow, keyword = "xnnpack_static_int8_per_channel", "test_conv2d_basic or test_linear_unbatched"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    quick = api.measure(repo=tmp_path, flows=[flow], keyword=keyword, jobs=1)
    flags = ["--flow", flow, "-k", keyword, "--jobs=2", "--no-shortcuts"]
    plain = Scratch(tmp_path, tmp_path).drpte("measure", *flags).run("head")

    assert not plain.reused
    assert [case.outcome for case in plain.cases] == ["passed", "passed"]
    assert [replace(c, seconds=0) for c in quick.cases] == [
        replace(c, seconds=0) for c in plain.cases
    ]
    # Against the float model, eight bits are plainly lossy. The suite's reference hides that.
    assert all(20 < case.snr_db < 60 for case in plain.cases)


CORE_ML = """
import sys, types, torch
from bot.probe import shortcuts

shortcuts.apply(types.SimpleNamespace(code_cache=sys.argv[1], scratch="/nowhere"))
from executorch.backends.apple.coreml.quantizer._coreml_quantizer_utils import get_linear_pattern

exports, export = [], torch.export.export
torch.export.export = lambda *given, **named: exports.append(1) or export(*given, **named)
F = torch.nn.functional
first, other, again = (get_linear_pattern(act) for act in (F.relu, F.silu, F.relu))
assert first.code == again.code != other.code and first is not again
print(len(exports))
"""


def test_core_mls_patterns_are_exported_once_each(tmp_path):
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", CORE_ML, tmp_path]
    assert subprocess.check_output(command, text=True).split()[-1] == "2"


def test_an_installed_module_without_bytecode_is_compiled_once_for_each_text(tmp_path):
    module = tmp_path / "site-packages/plain.py"
    module.parent.mkdir()

    def imported(text):
        module.write_text(text)
        command = [sys.executable, "-B", "-c", IMPORT, module.parent, tmp_path]
        return subprocess.check_output(command, text=True).split()

    assert imported("VALUE = 1") == ["compiled", "1"]
    assert imported("VALUE = 1") == ["1"]
    assert imported("VALUE = 2") == ["compiled", "2"]


IMPORT = """
import pathlib, sys
from bot.probe.runner.bytecode import keep_bytecode

keep_bytecode(pathlib.Path(sys.argv[2]))
sys.path.append(sys.argv[1])
sys.addaudithook(lambda event, _: event == "compile" and print("compiled"))
print(__import__("plain").VALUE)
"""
