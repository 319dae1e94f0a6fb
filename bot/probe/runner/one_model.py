"""Makes a generated model from its recipe, lowers and runs it, and journals it as one case."""

import contextlib
import copy
import hashlib
import importlib
import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .. import runtime
from ..errors import describe_error, format_traceback
from ..facts.accuracy import FloatModel, noise_of
from ..facts.delegation import Delegation
from ..observed.collector import Observed
from ..observed.graphs import all_nodes
from ..observed.precision import coarsest_precision
from ..protocol import BORROWING, CATALOGUE, CaseUpdate, Config, Fields, Send
from ..watch.collecting import Collecting
from .borrowing import borrow

MOST_FAILURES_IN_A_ROW = 4  # more suggest that one of them left torch in a bad state
_outcomes: list[str] = []  # of this worker's models


def _generated(module: str) -> Any:
    """The suite lies beside the probe only once both have been copied to a side."""
    return importlib.import_module(f"...generated.{module}", __name__)


def run_recipe(test: str, text: str, flows: Mapping[str, Any], config: Config, send: Send) -> bool:
    """Returns whether the worker must be replaced."""
    if test == CATALOGUE:
        _generated("catalogue").write_catalogue(Path(text))
        return True
    if test.startswith(BORROWING):
        lifted, encoded = _generated("lifting").lifted, _generated("model").encoded
        tests, out = json.loads(text)
        borrow(tests, Path(out), lambda *given: encoded(lifted(*given)), config)
        return True
    start, recipes, eager = time.monotonic(), _generated("recipes"), _generated("eager")
    recipe = recipes.Recipe(*json.loads(text))
    if not (model := recipes.made(recipe, eager.settled, eager.signatures_of)):
        return False

    def journal(fields: Fields) -> None:
        send(CaseUpdate(test, 0, fields))

    journal({"model": _generated("model").encoded(model)})
    module, flow = eager.built(model), config.flows[recipe.flow]
    seen = Observed(config, journal, module.model, module.inputs, False, flow)
    case = _Trial(module, flows[recipe.flow], seen, recipe.in_full, model).outcome()
    journal({**case, "seconds": round(time.monotonic() - start, 2)})
    _outcomes.append(case["outcome"])
    is_stuck = _outcomes[-MOST_FAILURES_IN_A_ROW:].count("failed") == MOST_FAILURES_IN_A_ROW
    return is_stuck or flow.needs_fresh_workers


class _WithWrittenInputs(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, module: Any, places: list[int]) -> None:
        super().__init__()
        self.module, self.places = module, places

    def forward(self, *inputs: Any) -> Any:
        return [inputs[place] for place in self.places], self.module(*inputs)


class _Trial:
    """Takes the flow's own stages, but judges the outputs by the float model's."""

    def __init__(self, module: Any, flow: Any, seen: Observed, in_full: bool, model: Any) -> None:
        self._module, self._flow, self._seen = module, flow, seen
        self._facts = Collecting(seen) if in_full else None
        self._float_model = FloatModel(_WithWrittenInputs(module.model, model.written_inputs))
        self._stage, self._model = "export", model

    def outcome(self) -> Fields:
        try:
            tester = self._lowered()
            run = self._runner(tester)
            if not callable(run):
                return run
            self._stage = "run"
            outputs = run(copy.deepcopy(self._module.sample))
            self._stage = "compare"
            return self._compared(tree_leaves(outputs))
        except Exception as error:
            if "Missing out variants" in (words := describe_error(error)):
                return {"outcome": "no_kernel", "stage": self._stage, "error": words}
            fields = {"stage": self._stage, "error": words, "traceback": format_traceback(error)}
            return {"outcome": "skipped" if self._stage == "export" else "failed", **fields}

    def _lowered(self) -> Any:
        from executorch.backends.test.harness.stages import StageType

        flow, module, seen = self._flow, self._module, self._seen
        tester = flow.tester_factory(module.model, copy.deepcopy(module.inputs))
        if flow.quantize:
            self._stage = "quantize"
            tester.quantize(flow.quantize_stage_factory() if flow.quantize_stage_factory else None)
        self._stage = "export"
        tester.export(tester.stage_classes[StageType.EXPORT](dynamic_shapes=module.dynamic_shapes))
        if module.sample is not module.inputs:  # Export may have fixed the size after all.
            copy.deepcopy(tester.get_artifact().module())(*copy.deepcopy(module.sample))
        self._stage = "lower"
        with self._facts.while_lowering() if self._facts else contextlib.nullcontext():
            tester.to_edge_transform_and_lower()
        seen.methods = {"forward": tester.get_artifact().exported_program()}
        self._precision = coarsest_precision(all_nodes(seen.methods))
        seen.journal({**Delegation(seen).after_lowering(), "precision": self._precision})
        if self._facts:
            self._facts.step("after_lowering")
        self._stage = "serialize"
        seen.program = tester.to_executorch().get_artifact()
        seen.journal({"fingerprint": hashlib.sha256(seen.program.buffer).hexdigest()[:16]})
        return tester

    def _runner(self, tester: Any) -> Callable[[Any], Any] | Fields:
        """What runs the program, or else the outcome of one that cannot be run here."""
        program = self._seen.program
        plans = program.executorch_program.execution_plan
        if self._seen.flow.cannot_run:
            return {"outcome": "lowered", "error": self._seen.flow.cannot_run}
        if any(plan.delegates for plan in plans):
            if self._flow.supports_serialize:
                tester.serialize()
            if not runtime.executes(tester):
                return tester.stages[tester.cur].run_artifact  # type: ignore[no-any-return]
        calls = self._float_model.calls = 1 + self._model.has_state  # A simulator keeps no state.
        return runtime.why_not_runnable(
            (each.id for plan in plans for each in plan.delegates),
            (runtime.kernel_name(each) for plan in plans for each in plan.operators),
        ) or (lambda inputs: runtime.run(program, inputs, calls))

    def _compared(self, outputs: list[Any]) -> Fields:
        # In this mode `empty` is full of NaN, and a NaN is not compared.
        torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            written, results = self._float_model.call(self._module.sample, torch.no_grad())
        finally:
            torch.use_deterministic_algorithms(False)
        expected, count = tree_leaves((written, results)), len(outputs)
        is_whole = count in (len(expected), len(expected) - len(written))
        assert is_whole, f"it gives {count} outputs, and should give {len(expected)}"
        expected = expected[-count:]
        for number, (right, actual) in enumerate(zip(expected, outputs, strict=True)):
            wanted, found = (f"{each.dtype}{list(each.shape)}" for each in (right, actual))
            assert found == wanted, f"output {number} is {found}, and should be {wanted}"
        known = [each.isfinite() for each in expected]

        def values(tensors: Any) -> list[Any]:
            pairs = zip(tree_leaves(tensors)[-count:], known, strict=True)
            return [each.double()[is_known] for each, is_known in pairs]

        def rounded() -> list[Any]:
            inputs, examples = self._module.sample, self._module.inputs
            calls = self._float_model.rounded_calls(
                inputs, self._precision, examples, are_exact=True
            )
            return list(map(values, calls))

        return {"outcome": "passed", **noise_of(values(expected), values(outputs), rounded)}
