"""Puts a script together from three parts: a model or a program, the flow, and the check."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bot.backends import backend_of
from bot.core.attempts import LOWERING_STAGES
from bot.core.compare.precisions import poor_db
from bot.core.ids import DIRECT_FLOW, EXPORT_FLOW
from bot.core.run import LLM_SUITE, STOCK_SUITES, Case
from bot.measure.env.install import PACKAGE
from bot.measure.repro.checks import Check
from bot.measure.side.side import Side
from bot.measure.side.workspace import OUR_SUITES, SUITE_FOLDER, Workspace
from bot.report.templates import environment, render
from bot.suites.generated.model import decoded
from bot.suites.generated.source import source_of

IMPORT = re.compile(r"^(?:import|from) .*\n", re.MULTILINE)


class Draft(NamedTuple):
    parts: Sequence[str]
    data: Path | None = None  # a file that must lie beside the script

    def text(self, base: str, head: str, about: str) -> str:
        """Each part imports what it needs, and those lines move to the top."""
        parts = [f"{part}\n" for part in self.parts]
        imports = {line for part in parts for line in IMPORT.findall(part)}
        # ExecuTorch's libraries load only after torch's.
        order = sorted(imports, key=lambda line: ("executorch" in line, line[0] == "f", line))
        first = "".join(order)
        parts = [first, *(IMPORT.sub("", part) for part in parts)]
        parts = [re.sub(r"\n{4,}", "\n\n\n", part) for part in parts if part.strip()]
        return render("repro/script.py.j2", base=base, head=head, about=about, parts=parts)


def part(name: str, *arguments: object, template: str = "programs") -> str:
    macros: Any = environment().get_template(f"repro/{template}.py.j2").module
    return str(getattr(macros, name)(*arguments))


def checked(check: Check, files: Sequence[str] = ()) -> str:
    return "# The check.\n" + part(check.name, files, *check.arguments, template="checks").lstrip()


def in_flow(model: str, flow: str, check: Check, workspace: Workspace) -> list[str]:
    """`model` is Python that defines `model`, `inputs`, `sample` and `dynamic_shapes`.

    The flow exports and calibrates with `inputs`, and the check runs the program on `sample`.
    """
    reference = part("float_outputs", template="checks") if check.name == "accuracy" else ""
    model = f"# The model and its inputs.\n{model}"
    return [_flow(flow, workspace), model, reference, part("lower"), checked(check)]


def printed_models(case: Case, check: Check, side: Side) -> Iterator[Draft]:
    """Scripts that hold the case's model as a class: with drawn values, and then with its own."""
    workspace = side.workspace
    if case.flow in (DIRECT_FLOW, EXPORT_FLOW):
        return
    file = workspace.folder / "model.json"
    script, data = file.with_suffix(".py"), file.with_suffix(".pt")
    data.unlink(missing_ok=True)
    model = part("model_of_test", _test(case, workspace), case.index)
    printer = Draft([_flow(case.flow, workspace), model, part("print_model", str(file))])
    script.write_text(printer.text("", "", ""), encoding="utf-8")
    if side.start().run_script(script, workspace.setup.timeout):
        return
    drawn, *exact = json.loads(file.read_bytes())
    yield Draft(in_flow(drawn, case.flow, check, workspace))
    # A team's weights stay out of its scripts, which can get them from its test.
    if exact and _suite(case) in STOCK_SUITES:
        yield Draft(in_flow(exact[0], case.flow, check, workspace), data if data.exists() else None)


def generated_model(case: Case, workspace: Workspace) -> Iterator[Draft]:
    """Scripts that are pytest cases too. A simulator refuses a program with no delegate."""
    model = decoded(case.model)
    start = [_flow(case.flow, workspace), source_of(model)]
    name, least = case.test_id.function, poor_db(case) if case.stage == "compare" else None
    runners = ("",) if case.stage in LOWERING_STAGES else ("flow", "runtime")
    for runner in runners if case.delegated else runners[::-1]:
        twice = model.has_state and runner == "runtime"
        options = name, runner, least, twice, model.written_inputs
        yield Draft([*start, part("model_test", *options, template="checks")])


def whole_test(case: Case, workspace: Workspace) -> Iterator[Draft]:
    """A script that only runs the test."""
    test = _test(case, workspace)
    if _suite(case) == LLM_SUITE:
        yield Draft(_llama(case))
    elif case.flow in ("", DIRECT_FLOW) and _suite(case) not in OUR_SUITES:
        yield Draft([part("direct_test", test, True), checked(Check("passes"))])
    elif _suite(case) not in OUR_SUITES:
        model = part("model_of_test", test, None)
        yield Draft([_flow(case.flow, workspace), model, checked(Check("passes"))])


def lowering_of_test(case: Case, check: Check, workspace: Workspace) -> Iterator[Draft]:
    """A script that runs the test to get its model, so it follows the PR's edits to that model."""
    test = _test(case, workspace)
    if _suite(case) == LLM_SUITE:
        source, call = _llama(case)
        yield Draft([source, part("program_of", call, case.index), checked(check)])
    elif case.flow == DIRECT_FLOW:
        yield Draft(
            [part("program_of", part("direct_test", test, False), case.index), checked(check)]
        )
    elif _suite(case) not in OUR_SUITES:  # Only drpte has the composites' tests.
        yield Draft(in_flow(part("model_of_test", test, case.index), case.flow, check, workspace))


def _suite(case: Case) -> str:
    return case.test.partition("/")[0]


def _llama(case: Case) -> tuple[str, str]:
    """The suite's one module needs only torch and executorch, so the script is a copy of it."""
    recipe = case.test_id.short.partition("[")[2].removesuffix("]")
    return (PACKAGE / "suites/llm/llama.py").read_text(encoding="utf-8"), f"check({recipe!a})"


def _flow(name: str, workspace: Workspace) -> str:
    """Imports the flow by its own name where it can, since listing all flows imports them all."""
    backend = backend_of(name)
    module = backend.flow_module or backend.name
    file = workspace.package / SUITE_FOLDER / f"flows/{module}.py"
    source = file.read_text(encoding="utf-8") if module.isidentifier() and file.is_file() else ""
    found = re.search(rf"\b{re.escape(name.upper())}(_TEST)?_FLOW\b", source)
    constant = found[0] if found and name.isidentifier() else ""
    definition = workspace.setup.definitions.get(name)
    flow = {"name": name, "module": module, "constant": constant, "definition": definition}
    return part("import_flow", flow)


def _test(case: Case, workspace: Workspace) -> dict[str, object]:
    """How pytest finds the test, and the seed that the probe gives it."""
    (file, name), suite = case.test_id, _suite(case)
    if suite in OUR_SUITES:
        file = str(workspace.probe / file)
    elif suite in STOCK_SUITES:
        file = f"{SUITE_FOLDER}/{file}"
    is_in_package = suite not in OUR_SUITES and (workspace.package / file).is_file()
    if is_in_package:
        file = f"executorch.{file.removesuffix('.py').replace('/', '.')}"
    return {
        "id": f"{file}::{name}" if name else file,
        "is_file": not name,
        "is_in_package": is_in_package,
        "is_stock": suite in STOCK_SUITES,
        "seed": zlib.crc32(case.test.encode(), workspace.setup.seed),
    }
