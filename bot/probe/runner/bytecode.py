"""Keeps the bytecode of installed modules that have none, as is usual after `uv pip install`."""

import _imp
import importlib.machinery
import importlib.util
from pathlib import Path
from typing import Any

from ..memory import remembered
from ..trace.reads import INSTALLED


def keep_bytecode(cache: Path) -> None:
    """Nothing is written into the user's environment, so each start would compile torch anew."""
    loader_class: Any = importlib.machinery.SourceFileLoader
    original = loader_class.source_to_code

    def source_to_code(loader: Any, source: Any, path: Any, *others: Any, **options: Any) -> Any:
        if options or type(source) is not bytes or not INSTALLED.search(str(path)):
            return original(loader, source, path, *others, **options)
        key = importlib.util.MAGIC_NUMBER + source
        code = remembered(cache, key, lambda: original(loader, source, path, *others))
        _imp._fix_co_filename(code, str(path))  # type: ignore[attr-defined]
        return code

    loader_class.source_to_code = source_to_code
