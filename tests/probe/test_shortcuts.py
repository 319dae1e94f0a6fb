"""Shortcuts change no result, and apply only to the code that they were proven on."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from bot import api
from tests.scratch import Scratch

pytestmark = pytest.mark.suite

APPLY = """
import torch.fx.graph_module
from bot.probe import shortcuts

def changed(source, namespace, fields=None): ...

torch.fx.graph_module._exec_with_source = changed
applied = shortcuts.apply()
print(*(each[0].__name__ for each in shortcuts.SHORTCUTS if each[0].__name__ not in applied))
"""


def test_all_apply_to_the_pinned_torch_except_where_its_code_differs():
    output = subprocess.check_output([sys.executable, "-c", APPLY], text=True)
    assert output.split() == ["compile_each_graph_once"]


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
from bot.probe import shortcuts
import torch

shortcuts.apply()
from executorch.backends.apple.coreml.quantizer._coreml_quantizer_utils import get_linear_pattern

exports, export = [], torch.export.export
torch.export.export = lambda *given, **named: exports.append(1) or export(*given, **named)
F = torch.nn.functional
first, other, again = (get_linear_pattern(act) for act in (F.relu, F.silu, F.relu))
assert first.code == again.code != other.code and first is not again
print(len(exports))
"""


def test_core_mls_patterns_are_exported_once_each():
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", CORE_ML]
    assert subprocess.check_output(command, text=True).split()[-1] == "2"
