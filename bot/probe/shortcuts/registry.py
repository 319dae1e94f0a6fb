"""Lists the shortcuts, each with what it stands in for and the trial that it must pass."""

import pkgutil
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

SampleJob = Callable[[], object]
Installer = Callable[..., None]


class Shortcut(NamedTuple):
    install: Installer
    names: tuple[str, ...]  # of what `install` is given
    trial: SampleJob

    def originals(self) -> list[Any]:
        return list(map(pkgutil.resolve_name, self.names))


SHORTCUTS: dict[str, Shortcut] = {}


def stands_in_for(*names: str, trial: SampleJob) -> Callable[[Installer], None]:
    return lambda install: SHORTCUTS.update({install.__name__: Shortcut(install, names, trial)})


def swap(original: Any, replacement: Any) -> None:
    """Replaces a function in each module of torch and torchao that has it under its own name."""
    attribute = original.__name__
    for name, module in list(sys.modules.items()):
        if name.startswith("torch") and getattr(module, "__dict__", {}).get(attribute) is original:
            setattr(module, attribute, replacement)
