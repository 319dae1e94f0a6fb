"""The suite `composites`: its tables are sound, and they show real bugs that are put back."""

import collections
import importlib
import itertools
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from bot.tasks.demo import Edit

pytestmark = pytest.mark.suite

FOLDER = Path(__file__).parents[2] / "bot/suites/composites"
BUGS = {
    "test_activation[xnnpack-sub-relu]": Edit(
        "forgets the activation that was fused into a subtraction",
        "backends/xnnpack/operators/op_sub.py",
        r"FuseActivationPass\.get_fused_activation\(node\)",
        "None",
    ),
    "test_pooling[xnnpack-max_pool-no_stride]": Edit(
        "takes a pool's default stride to be 1",
        "backends/xnnpack/utils/utils.py",
        r"pair\(2, kernel\)",
        "pair(2, [1, 1])",
    ),
    "test_layout[xnnpack-conv-pad-conv]": Edit(
        "pads the axes of NCHW in a tensor that is NHWC",
        "backends/xnnpack/operators/op_static_constant_pad.py",
        '"XNN_NHWC_NODE"',
        '"no such tag"',
    ),
}


def all_tests():
    """Yields each test's name, function and arguments, as pytest would make them."""
    for file in sorted(FOLDER.glob("test_*.py")):
        module = importlib.import_module(f"bot.suites.composites.{file.stem}")
        for name, function in list(vars(module).items()):
            if not name.startswith("test_"):
                continue
            axes = [
                [
                    (mark.args[0], row if hasattr(row, "id") else pytest.param(row, id=row))
                    for row in mark.args[1]
                ]
                for mark in getattr(function, "pytestmark", [])
            ]
            for rows in itertools.product(*axes):
                arguments = {parameter: row.values[0] for parameter, row in rows}
                yield "-".join([name, *(row.id for _, row in rows)]), function, arguments


class Recorder:
    def __init__(self):
        self.calls = []
        self._flow = SimpleNamespace(quantize=False)

    def lower_and_run_model(self, model, inputs, **_):
        self.calls.append((model, inputs))


def test_ids_are_unique_and_fit_in_a_keyword():
    counts = collections.Counter(name for name, _, _ in all_tests())
    assert len(counts) > 300
    assert [name for name, count in counts.items() if count > 1] == []
    assert [name for name in counts if not re.fullmatch(r"[\w-]+", name, re.ASCII)] == []


def test_each_test_has_one_model_that_gives_the_same_finite_result_twice():
    import torch
    from torch.utils._pytree import tree_leaves

    for name, function, arguments in all_tests():
        torch.manual_seed(0)
        recorder = Recorder()
        function(recorder, **arguments)
        [(model, inputs)] = recorder.calls
        with torch.no_grad():
            first = [output.clone() for output in tree_leaves(model(*inputs))]
            second = tree_leaves(model(*inputs))
        assert first and all(output.isfinite().all() for output in first), name
        assert all(map(torch.equal, first, second)), name


def test_steps_put_together_share_their_parts_and_each_give_a_result():
    from bot.suites.composites.steps import Composite, together

    both = together(lambda x, gain: x * gain, lambda gain, rows2: gain - rows2)
    model = Composite((lambda rows: -rows, both))
    rows, rows2 = model.make_inputs()
    product, difference = model(rows, rows2)
    assert product.equal(-rows * model.gain) and difference.equal(model.gain - rows2)


def test_real_bugs_show(executorch):
    head = executorch.commit(edits=BUGS.values())
    sound = "test_activation[xnnpack-add-relu]"
    keyword = " or ".join([*BUGS, sound])
    result = executorch.drpte("run", "main", head, "--flow", "xnnpack", "-k", keyword)

    assert result.report["verdict"] == "regressed", result.output
    assert [case.outcome for case in result.run("base").cases] == ["passed"] * 4
    failures = [f["case"] for f in result.report["findings"] if f["kind"] == "new_failure"]
    assert {case.partition("::")[2].removesuffix("#0") for case in failures} == set(BUGS)
    scripts = [file.read_text() for file in result.out.glob("repro/new_failure_*.py")]
    assert ["class Model" in text and "pytest" not in text for text in scripts] == [True] * 3
