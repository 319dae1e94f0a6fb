"""Says what a test file needs that is not installed."""

import ast
import importlib.util
from pathlib import Path


def describe_missing_packages(file: Path) -> str:
    """Returns "" if none is missing. The comparison parses this wording."""
    modules, tests = [], []
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
        elif isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            tests.append(node.name)
    packages = {module.partition(".")[0] for module in modules}
    missing = sorted(name for name in packages if not importlib.util.find_spec(name))
    if not missing:
        return ""
    return f"\nNot installed: {', '.join(missing)}\nTests: {', '.join(tests)}"
