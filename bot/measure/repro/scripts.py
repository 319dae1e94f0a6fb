"""Picks an example of each cause, and keeps the first script that tells the two sides apart."""

import math
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from bot.core.attempts import BROKEN
from bot.core.compare.comparison import compare
from bot.core.compare.matching.cases import model_changed
from bot.core.compare.outcomes.failures import error_line
from bot.core.ids import DIRECT_FLOW, EXPORT_COMMAND, EXPORT_FLOW
from bot.core.pte import data_path
from bot.core.report import Comparison, Finding, Pair
from bot.core.run import Case, Run
from bot.core.settings import Settings
from bot.formats.files import write_whole
from bot.measure.repro.checks import Check, check_for, size_check
from bot.measure.repro.drafts import (
    Draft,
    checked,
    generated_model,
    lowering_of_test,
    part,
    printed_models,
    whole_test,
)
from bot.measure.side.side import MODEL_SECONDS, Side
from bot.report.summary.causes import Cause, causes
from bot.report.summary.reproduce import model_script_name, script_name
from bot.system.redaction import DECLARED

MOST_SCRIPTS, MOST_EXAMPLES = 25, 3
# Trying a script lowers its model again, which must not hold the report up for long.
LONGEST_CASE_SECONDS, MOST_SECONDS = 180, 600
LARGEST_DATA_BYTES = 2**24
# On a shipped file these checks make the base's calls, which a file beside the script holds.
CALLING_CHECKS = ("works", "accuracy", "same_outputs", "delegate_kernels")

Sides = Sequence[Side]  # the base and the head
ScriptRunner = Callable[[Side, Path], str]  # runs a script on a side, and returns its error, if any


def with_scripts(sides: Sides, base: Run, head: Run, settings: Settings, budget: float) -> Run:
    """Writes the scripts into the host's folder for them, and lists them in the head's Run.

    `budget` is the seconds that the tests were allowed, of which the scripts add a fifth at most.
    """
    host = sides[1].workspace.host
    if not host.scripts or any(side.target.build_error for side in sides):
        return head
    comparison = compare(base, head, settings)
    found = [cause for cause in causes(comparison) if cause.is_regression]
    names: list[str] = []
    deadline = time.monotonic() + min(MOST_SECONDS, budget / 5)
    for done, cause in enumerate(found):
        host.progress("writing repro scripts", done, len(found))
        if len(names) < MOST_SCRIPTS:
            names += filter(None, [_script_for(cause, comparison, sides, host.scripts, deadline)])
        host.progress("writing repro scripts", done + 1, len(found))
    return replace(head, scripts=tuple(names))


def with_model_scripts(sides: Sides, runs: Sequence[Run], settings: Settings) -> Run:
    """Returns the last Run. With no base, each of its cases gets a script that fails as it did."""
    if runs[1:]:
        return with_scripts(sides, runs[0], runs[1], settings, math.inf)
    [side], [run], names = sides, runs, []
    for case in run.cases if (folder := side.workspace.host.scripts) else ():
        for draft in generated_model(case, side.workspace):
            text = side.workspace.redact(draft.text("", run.name, error_line(case.error)))
            write_whole(trial := side.workspace.folder / "trial.py", text)
            if folder and _model_in_suite(side, trial):
                write_whole(folder / (name := model_script_name(case)), text)
                names.append(name)
                break
    return replace(run, scripts=tuple(names))


def _script_for(
    cause: Cause, comparison: Comparison, sides: Sides, folder: Path, deadline: float
) -> str:
    """Returns the name of the script that it wrote, if any."""
    examples = sorted(zip(cause.findings, cause.pairs, strict=True), key=_by_size)
    for finding, pair in examples[:MOST_EXAMPLES]:
        if time.monotonic() > deadline or _is_slow(pair.base or pair.head):
            continue
        about = comparison.base.name, comparison.head.name, f"{finding.kind} in {finding.case}"
        for draft, trial in _candidates(cause, finding, pair, comparison, sides):
            text = sides[1].workspace.redact(draft.text(*about))
            if _may_keep(draft.data, sides[1]) and _tells_apart(text, draft, trial, pair, sides):
                _write(folder / script_name(cause, finding), text, draft.data)
                return script_name(cause, finding)
    return ""


def _is_slow(case: Case | None) -> bool:
    return case is not None and case.seconds > LONGEST_CASE_SECONDS


def _by_size(example: tuple[Finding, Pair]) -> tuple[bool, int, int]:
    """The example with the fewest ops is the easiest to read."""
    case = example[1].base or example[1].head
    ops = (
        sum((case.delegated or {}).values()) + sum((case.undelegated or {}).values()) if case else 0
    )
    return not ops, ops, case.pte.size if case and case.pte else 0


def _candidates(
    cause: Cause, finding: Finding, pair: Pair, comparison: Comparison, sides: Sides
) -> Iterator[tuple[Draft, ScriptRunner | None]]:
    """A draft has no trial if it only repeats the step that was measured."""
    base, head = pair.base, pair.head
    export = partial(part, "export", comparison.head.selection.export)
    if head and head.model:
        for draft in generated_model(head, sides[1].workspace):
            yield draft, _model_in_suite
    elif finding.kind == "syntax_error":
        yield Draft([part("syntax", finding.case)]), None
    elif head and head.test == EXPORT_COMMAND:
        programs = [file for file in _files(*comparison.base.cases) if file.endswith(".pte")]
        limit = sides[1].workspace.setup.timeout
        yield Draft([export(None, limit), checked(Check("written"), programs)]), None
    elif finding.is_about_a_flow and finding.kind == "over_budget":
        files = _files(*comparison.base.cases, *comparison.head.cases)
        yield Draft([export(None), checked(size_check(finding), files)]), None
    elif finding.is_about_a_flow and finding.kind == "new_failure":
        working = (c for c in comparison.base.cases if c.flow == finding.flow and c.pte)
        if case := min(working, key=lambda case: case.pte.size if case.pte else 0, default=None):
            for draft in printed_models(case, Check("serializes"), sides[0]):
                yield draft, _in_suite
    elif finding.kind in ("removed", "disabled") and base and base.flow != EXPORT_FLOW:
        for draft in whole_test(base, sides[0].workspace):
            yield draft, _in_suite
    elif head and (check := check_for(finding, cause.subject, base, head)):
        is_shipped = head.flow == EXPORT_FLOW
        needs_calls = check.name in (CALLING_CHECKS if is_shipped else ("same_outputs",))
        data = _calls(base, check, sides[0]) if needs_calls and base else None
        if needs_calls and not (data and _has_same_weights(head, check)):
            return
        if is_shipped and base and base.test == head.test:
            seed = comparison.head.seed if needs_calls else None
            yield Draft([export(seed), checked(check, _files(base, head))], data), _in_player
            # A program with the same shapes can still refuse one of the base's calls.
            if check.name == "signature" and (data := _calls(base, check, sides[0])):
                yield Draft([export(None), checked(Check("works"), _files(base))], data), _in_player
        elif not is_shipped:
            for draft in _drafts_of_pair(base, head, check, sides):
                yield draft._replace(data=draft.data or data), _in_suite


def _drafts_of_pair(base: Case | None, head: Case, check: Check, sides: Sides) -> Iterator[Draft]:
    case, side = (base, sides[0]) if base and base.test == head.test else (head, sides[1])
    # A failure that came before any model was seen can lie in the test's own code.
    if head.outcome in BROKEN and not head.fingerprint and check.name in ("works", "serializes"):
        yield from whole_test(case, side.workspace)
        if head.stage in ("test", "collect") or head.flow == DIRECT_FLOW:
            return
    if not (base and model_changed(base, head)):
        yield from printed_models(case, check, side)
    if case.id == head.id:  # Otherwise the test would give the head another of its models.
        yield from lowering_of_test(case, check, side.workspace)


def _files(*cases: Case) -> list[str]:
    """The paths of the shipped programs, each followed by those of its data files."""
    paths = (
        path
        for case in cases
        if case.flow == EXPORT_FLOW and case.pte
        for path in (case.test, *(data_path(case.test, n) for n in case.pte.data_files or ()))
    )
    return list(dict.fromkeys(paths))


def _calls(base: Case, check: Check, side: Side) -> Path | None:
    """The base's calls, with the float model's outputs or else with the program's own."""
    if not (kit := side.workspace.kits.get(base.id)):
        return None
    is_of_model = check.name == "accuracy"
    file = kit.examples if is_of_model else side.playback.ask("record", kit).get("recording")
    return Path(file) if file else None


def _has_same_weights(head: Case, check: Check) -> bool:
    """With other weights, the head would fail a check of the base's outputs for no fault."""
    compares = check.name in ("accuracy", "same_outputs")
    return not (compares and any(each.same_weights is False for each in head.replays))


def _may_keep(data: Path | None, side: Side) -> bool:
    """Tensors cannot be redacted, so a job that has secrets uploads none."""
    has_secrets = side.workspace.host.environ.get(DECLARED)
    return not data or (not has_secrets and data.stat().st_size <= LARGEST_DATA_BYTES)


def _in_suite(side: Side, script: Path) -> str:
    limit = max(side.limits.values(), default=side.workspace.setup.timeout)
    return side.start().run_script(script, min(limit, side.workspace.setup.timeout))


def _model_in_suite(side: Side, script: Path) -> str:
    return side.start().run_script(script, MODEL_SECONDS)


def _in_player(side: Side, script: Path) -> str:
    """The side's export has run already, and can take long."""
    kit = next(iter(side.workspace.kits.values()), None)
    answer = side.playback.ask("run_script", kit, str(script), "--no-export") if kit else None
    return "nothing can be run" if answer is None else str(answer.get("error", ""))


def _tells_apart(
    text: str, draft: Draft, trial: ScriptRunner | None, pair: Pair, sides: Sides
) -> bool:
    if trial is None:
        return True
    script = sides[0].workspace.folder / "trial.py"
    _write(script, text, draft.data)
    if trial(sides[0], script):
        return False
    error = trial(sides[1], script)
    # If the head's case worked, the script must get as far as its check there too.
    has_worked = pair.head and pair.head.outcome == "passed"
    return error.startswith("AssertionError") if has_worked else bool(error)


def _write(file: Path, text: str, data: Path | None) -> None:
    write_whole(file, text)
    if data:
        shutil.copyfile(data, file.with_suffix(".pt"))
