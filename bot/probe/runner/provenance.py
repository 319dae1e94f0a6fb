"""Makes each side import its own commit, and proves that it did."""

import sys
from pathlib import Path

from ..protocol import Config


def _in_working_tree(path: Path, config: Config) -> bool:
    if not config.working_tree or not path.is_relative_to(config.working_tree):
        return False
    # A virtual environment or a temporary folder can sit inside a checkout.
    allowed = [sys.prefix, sys.base_prefix, config.scratch, config.package]
    return "site-packages" not in path.parts and not any(map(path.is_relative_to, allowed))


def redirect_imports(config: Config) -> None:
    """Puts the commit's folders in place of those in the user's checkout."""
    others = [entry for entry in sys.path if not _in_working_tree(Path(entry).resolve(), config)]
    sys.path[:] = [*config.import_roots, *others]


class Provenance:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._checked: set[str] = set()

    def new_strays(self) -> list[str]:
        """Modules imported since the last call that are not this commit's."""
        names = sorted(sys.modules.keys() - self._checked)
        self._checked.update(names)
        # Not getattr: lazy modules answer it by importing.
        files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in names}
        return [
            f"{name} from {file}"
            for name, file in files.items()
            if isinstance(file, str) and self._is_stray(name.partition(".")[0], Path(file))
        ]

    def _is_stray(self, top_level: str, file: Path) -> bool:
        if top_level == "executorch":
            return not file.is_relative_to(self._config.package)
        if top_level in self._config.own_modules:
            return not file.is_relative_to(self._config.scratch)
        return _in_working_tree(file, self._config)
