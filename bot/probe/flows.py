"""Loads the selected flows, and keeps the reason when one cannot be loaded."""

import importlib
import importlib.abc
import logging
import pkgutil
import sys
from collections.abc import Sequence
from typing import Any

from .config import Config
from .errors import describe_error

FLOWS_PACKAGE = "executorch.backends.test.suite.flows."
MODULE_BY_PREFIX = {"qnn": "qualcomm"}


def _may_define(module: str, flow: str) -> bool:
    return MODULE_BY_PREFIX.get(flow.partition("_")[0], flow).startswith(module)


class _OtherFlowsAbsent(importlib.abc.MetaPathFinder):
    """The suite drops a flow that it cannot import, which saves seconds for each unused one."""

    def __init__(self, flows: Sequence[str]) -> None:
        self._flows = ["portable", *flows]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        module = name.removeprefix(FLOWS_PACKAGE).partition(".")[0]
        if name.startswith(FLOWS_PACKAGE) and not any(_may_define(module, f) for f in self._flows):
            raise ModuleNotFoundError(f"{name} is not selected")


def load_flows(config: Config) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the flows that are registered, and the import error of selected ones that are not."""
    registry = importlib.import_module("executorch.backends.test.suite.flow")
    stock = [name for name in config.flows if name not in config.definitions]
    filter_ = _OtherFlowsAbsent(stock)
    if config.shortcuts:
        sys.meta_path.insert(0, filter_)
    flows = dict(registry.all_flows())
    if config.shortcuts:
        sys.meta_path.remove(filter_)
        if not flows.keys() >= set(stock):
            flows = dict(registry.all_flows())
    errors = {name: _import_error(name) for name in stock if name not in flows}

    for name in config.definitions.keys() & config.flows:
        try:
            flows[name] = _own_flow(name, config.definitions[name], registry.TestFlow)
        except Exception as error:
            logging.exception("Cannot load the flow %s", name)
            flows.pop(name, None)
            errors[name] = describe_error(error)

    selected = {name: flows[name] for name in config.flows if name in flows}
    # The suite's conftest makes its fixture from this function.
    vars(registry)["all_flows"] = lambda: selected
    return flows, errors


def _own_flow(name: str, definition: str, flow_class: type) -> Any:
    flow: Any = pkgutil.resolve_name(definition)
    if not isinstance(flow, flow_class) or vars(flow)["name"] != name:
        raise TypeError(f"{definition} must be a TestFlow whose name is {name!r}")
    return flow


def _import_error(flow: str) -> str:
    """The suite swallows it, so import the flow's module again. Empty: there is no such flow."""
    package = importlib.import_module(FLOWS_PACKAGE.rstrip("."))
    for module in pkgutil.iter_modules(package.__path__):
        if _may_define(module.name, flow):
            try:
                importlib.import_module(FLOWS_PACKAGE + module.name)
            except Exception as error:
                return describe_error(error)
    return ""
