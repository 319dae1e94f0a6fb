"""Serves as `sitecustomize` under an export command. It seeds and watches each Python there.

It imports nothing heavy itself: a script may set variables first, or have no use for torch.
"""

import atexit
import importlib.machinery
import importlib.util
import json
import random
import sys
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


def _probe(module: str) -> Any:
    return importlib.import_module(f"drpte_probe.{module}")


def _config() -> Any:
    return _probe("protocol").read_config(FOLDER / "config.json")


def _after_torch(torch: Any) -> None:
    torch.manual_seed(_config().seed)
    torch.export.export = _probe("watch.float_models").remembering_sources(torch.export.export)


def _before_exir() -> None:
    if _config().shortcuts:
        _probe("shortcuts").apply(_config())


def _after_exir(exir: Any) -> None:
    _probe("watch.direct").watch_from_now(
        _probe("watch.scripts").ScriptWatch(_config(), FOLDER / "records")
    )


BEFORE = {"executorch.exir": _before_exir}
AFTER = {
    "torch": _after_torch,
    "numpy.random": lambda module: module.seed(_config().seed),
    "executorch.exir": _after_exir,
}


class ImportHooks:
    """Acts around a module's first import, before anything can take a function from it by name."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in AFTER:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, (each.find_spec(name, path) for each in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_hooked(module: Any) -> None:
                _attempt(BEFORE.get(name, tuple))
                execute(module)
                _attempt(AFTER[name], module)

            spec.loader.exec_module = execute_hooked
        return spec


def _attempt(hook: Any, *arguments: Any) -> None:
    """The script must run even where it cannot be watched. The report then says what it lacks."""
    try:
        hook(*arguments)
    except Exception as error:
        print(f"drpte cannot watch this process: {error!r}", file=sys.stderr)


def _list_modules(script: str) -> None:
    # Not getattr: lazy modules answer it by importing.
    files = {name: getattr(m, "__dict__", {}).get("__file__") for name, m in sys.modules.items()}
    files["__main__"] = files.get("__main__") or script  # Python has forgotten it by now
    with (FOLDER / "modules.jsonl").open("a", encoding="utf-8") as listing:
        print(json.dumps({n: file for n, file in files.items() if type(file) is str}), file=listing)


def _run_the_one_that_this_hides() -> None:
    others = [entry for entry in sys.path if Path(entry) != FOLDER]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    atexit.register(_list_modules, str(Path(sys.argv[0]).absolute()))
    sys.meta_path.insert(0, ImportHooks())
    _attempt(lambda: random.seed(_config().seed))
    _run_the_one_that_this_hides()
