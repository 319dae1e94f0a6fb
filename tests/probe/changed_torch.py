"""Checks the shortcuts, after changing torch if asked to, and prints those that are off."""

import contextlib
import sys
from pathlib import Path

import torch
import torch.export._trace
from torch.export import exported_program
from torchao.quantization.pt2e import observer, utils

from bot.probe import shortcuts

override, export = exported_program._override_composite_implicit_decomp, torch.export._trace._export


@contextlib.contextmanager
def override_and_mark(table):
    """It gains an effect that a replay of the kernels lacks."""
    with override(table):
        yield
    marks.append(len(table))


def export_and_note(*arguments, **keywords):
    """Its graph gains an attribute that packing drops."""
    program = export(*arguments, **keywords)
    program.graph.note = "new"
    return program


def decompose_and_mark(program, table=None):
    marks.clear()
    program = decompose(program, table)
    program.graph_module.meta["overridden"] = list(marks)
    return program


marks, decompose = [], torch.export.ExportedProgram.run_decompositions
if "changed" in sys.argv:
    override_and_mark.__name__, export_and_note.__name__ = override.__name__, export.__name__
    exported_program._override_composite_implicit_decomp = override_and_mark
    torch.export.ExportedProgram.run_decompositions = decompose_and_mark
    torch.export._trace._export = export_and_note
    del utils._get_aten_graph_module_for_pattern
    del observer.HistogramObserver._non_linear_param_search

cache, forks = Path(sys.argv[1]), []
valid = shortcuts.those_that_hold(cache)
sys.addaudithook(lambda event, _: event == "os.fork" and forks.append(event))
assert shortcuts.those_that_hold(cache) == valid and not forks, "the result was not remembered"
print(*sorted(shortcuts.SHORTCUTS.keys() - valid))
