"""Watches one call of the suite's `lower_and_run_model`, and runs the stages that it skips."""

import copy
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import pytest
import torch
from executorch.backends.test.harness.stages import StageType

from .. import runtime
from ..errors import describe_error, describe_mismatch, format_test_call, format_traceback
from ..observed.collector import Observed
from ..protocol import Fields
from .collecting import Collecting

STAGE_OF_RESULT = {
    "QUANTIZE_FAIL": "quantize",
    "LOWER_FAIL": "lower",
    "PTE_LOAD_FAIL": "run",
    "PTE_RUN_FAIL": "run",
    "OUTPUT_MISMATCH_FAIL": "compare",
}
# The suite's own tolerances, for the cases that it does not run.
TOLERANCES = {"atol": 1e-1, "rtol": 4e-2}


class Lowering:
    """Each `journal` call adds fields to the case. One that never gets an outcome crashed."""

    def __init__(self, runner: Any, seen: Observed, *, is_own: bool) -> None:
        self._runner = runner
        self._flow = runner._flow
        self._seen = seen
        self._facts = Collecting(seen)
        self._is_own = is_own
        self._tester: Any = None
        self._errors: list[Any] = []
        self.raised: BaseException | None = None
        self.cause: BaseException | None = None  # of the failure, before the suite wrapped it
        self.excused = False  # it failed only because the runtime lacks a backend or a kernel

    def run(self, original: Callable[..., None], arguments: Any, keywords: dict[str, Any]) -> None:
        model, inputs = self._seen.model, self._seen.inputs
        self._seen.journal({})
        self._facts.step("before_export")

        known_results = len(self._runner._results)
        self._runner._flow = copy.copy(self._flow)
        self._runner._flow.tester_factory = self._make_tester
        try:
            original(model, inputs, *arguments, **keywords)
        except (Exception, pytest.skip.Exception) as error:
            self.raised = error
        finally:
            self._runner._flow = self._flow

        if len(self._runner._results) > known_results:
            call = inspect.signature(original).bind(model, inputs, *arguments, **keywords)
            call.apply_defaults()
            is_random = call.arguments.get("generate_random_test_inputs")
            outcome = self._outcome(self._runner._results[-1], None if is_random else inputs)
        else:
            outcome = _failure("test", self.raised or RuntimeError("the runner gave no result"))
        self.cause = outcome.pop("cause", None)
        if self.cause:
            outcome["traceback"] = format_traceback(self.cause) + format_test_call()
        self._seen.ran_here = bool(self._seen.execution) and self._runs_here()
        self._facts.step("at_end")
        last = {"unavailable": self._facts.unavailable, "in_etdump": False}
        self._seen.journal(outcome | self._max_error(outcome) | last)
        del self._tester, self._seen, self._facts  # a test can lower many large models

        self.excused = outcome["outcome"] in ("lowered", "no_kernel")
        if self.raised and not self.excused:
            raise self.raised

    def _make_tester(self, *arguments: Any, **keywords: Any) -> Any:
        tester = self._tester = self._flow.tester_factory(*arguments, **keywords)
        lower, execute = tester.to_edge_transform_and_lower, tester.run_method_and_compare_outputs

        def observed_lower(*arguments: Any, **keywords: Any) -> Any:
            # A backend draws numbers for its patterns once a worker, which would shift the inputs.
            with self._facts.while_lowering(), torch.random.fork_rng(devices=[]):
                result = lower(*arguments, **keywords)
            with self._facts.measuring("delegation"):
                self._seen.methods = {"forward": tester.get_artifact().exported_program()}
            self._facts.step("after_lowering")
            return result

        def observed_execute(*arguments: Any, **keywords: Any) -> Any:
            self._save_program()
            stage = tester.stages[tester.cur]
            run_artifact = stage.run_artifact
            if self._seen.flow.cannot_run:
                raise RuntimeError(self._seen.flow.cannot_run)
            if self._has_nothing_for_its_simulator():
                run_artifact = partial(runtime.run, self._seen.program)

            def observed_run(inputs: Any) -> Any:
                before = copy.deepcopy(inputs)
                self._seen.execution = before, run_artifact(inputs)
                return self._seen.execution[1]

            stage.run_artifact = observed_run
            return execute(*arguments, **keywords)

        tester.to_edge_transform_and_lower = observed_lower
        tester.run_method_and_compare_outputs = observed_execute
        return tester

    def _save_program(self) -> None:
        if self._seen.program is None:
            with self._facts.measuring("parts"):
                self._facts.save(self._tester.get_artifact(StageType.TO_EXECUTORCH))

    def _outcome(self, summary: Any, inputs: Any) -> Fields:
        result, error = summary.result.name, summary.error
        self._errors = summary.tensor_error_statistics
        if result == "SUCCESS":
            return {"outcome": "passed"}
        if result == "SUCCESS_UNDELEGATED":
            return self._serialize() or self._execute(inputs)
        if result == "SKIPPED" and error is None:  # on the suite's list of ops with no kernel
            # Some of those cannot even be serialized, which is no fault of the backend's.
            return {"outcome": "no_kernel", "error": (self._serialize() or {}).get("error", "")}
        if result == "SKIPPED":
            # The stock suite skips a model that does not export. For a team that is a failure.
            return {**_failure("export", error), "outcome": "failed" if self._is_own else "skipped"}
        if result in ("PTE_RUN_FAIL", "PTE_LOAD_FAIL"):
            return self._not_runnable() or self._run_failure("run", error)
        stage = STAGE_OF_RESULT.get(result, "serialize" if self._tester else "test")
        return self._run_failure(stage, error) if stage == "compare" else _failure(stage, error)

    def _serialize(self) -> Fields | None:
        try:
            self._tester.to_executorch()
            if self._flow.supports_serialize:
                self._tester.serialize()
        except Exception as error:
            if "Missing out variants" in str(error):
                return {"outcome": "no_kernel", "error": describe_error(error)}
            return _failure("serialize", error)
        self._save_program()
        return None

    def _execute(self, inputs: Any) -> Fields:
        if not_runnable := self._not_runnable():
            return not_runnable
        try:
            self._tester.run_method_and_compare_outputs(
                inputs=inputs, statistics_callback=self._errors.append, **TOLERANCES
            )
        except Exception as error:
            stage = "compare" if isinstance(error, AssertionError) else "run"
            return self._run_failure(stage, error)
        return {"outcome": "passed"}

    def _run_failure(self, stage: str, error: BaseException) -> Fields:
        with self._facts.measuring():
            if self._seen.execution and (words := describe_mismatch(error, self._errors)):
                self._errors = []
                return {**_failure("compare", error), "error": words}
        return _failure(stage, error)

    def _runs_here(self) -> bool:
        """A backend with its own runner, such as a simulator, needs nothing of this runtime."""
        return runtime.executes(self._tester) or self._has_nothing_for_its_simulator()

    def _has_nothing_for_its_simulator(self) -> bool:
        """Such a runner refuses a program with no delegate, which this runtime can run."""
        program = self._seen.program
        if program is None or not self._flow.is_delegated or runtime.executes(self._tester):
            return False
        return not any(plan.delegates for plan in program.executorch_program.execution_plan)

    def _not_runnable(self) -> Fields | None:
        if self._seen.program is not None and self._seen.flow.cannot_run:
            return {"outcome": "lowered", "error": self._seen.flow.cannot_run}
        if self._seen.program is None or not self._runs_here():
            return None
        plans = self._seen.program.executorch_program.execution_plan
        return runtime.why_not_runnable(
            (each.id for plan in plans for each in plan.delegates),
            (runtime.kernel_name(each) for plan in plans for each in plan.operators),
        )

    def _max_error(self, case: Fields) -> Fields:
        errors = [each.error_max for each in self._errors if each.error_max is not None]
        finite = [error for error in errors if math.isfinite(error)]
        # On failure the last output is the wrong one. If its error is not finite, report none.
        if finite and (case["outcome"] != "failed" or math.isfinite(errors[-1])):
            return {"max_error": float(f"{max(finite):.4g}")}
        return {}


def _failure(stage: str, error: BaseException) -> Fields:
    return {"outcome": "failed", "stage": stage, "error": describe_error(error), "cause": error}
