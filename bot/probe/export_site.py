"""Serves as `sitecustomize` under an export command, and lists what each Python there imported."""

import atexit
import importlib.machinery
import importlib.util
import json
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def _list_modules() -> None:
    # Not getattr: lazy modules answer it by importing.
    files = {name: getattr(m, "__dict__", {}).get("__file__") for name, m in sys.modules.items()}
    with (FOLDER / "modules.jsonl").open("a", encoding="utf-8") as listing:
        print(json.dumps({n: file for n, file in files.items() if type(file) is str}), file=listing)


def _run_the_one_that_this_hides() -> None:
    others = [entry for entry in sys.path if Path(entry) != FOLDER]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    atexit.register(_list_modules)
    _run_the_one_that_this_hides()
