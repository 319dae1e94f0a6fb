"""Finds every declared fact and kind of finding, so that no list of them is kept by hand."""

import importlib
import pkgutil

from bot.core.compare import facts
from bot.core.compare.declarations import Fact, FindingKind
from bot.core.compare.outcomes import kinds

_NAMES = [f"{facts.__name__}.{module.name}" for module in pkgutil.iter_modules(facts.__path__)]
_MODULES = [kinds, *map(importlib.import_module, _NAMES)]
_DECLARED = [value for module in _MODULES for value in vars(module).values()]

FACTS = sorted({each for each in _DECLARED if isinstance(each, Fact)}, key=lambda fact: fact.order)
KINDS = {each.name: each for each in _DECLARED if isinstance(each, FindingKind)}
