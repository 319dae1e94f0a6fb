"""Loads the selected flows, and keeps the reason when one cannot be loaded."""

import importlib
import importlib.abc
import importlib.util
import logging
import pkgutil
import sys
from collections.abc import Iterable
from typing import Any

from .errors import describe_error
from .protocol import Config

FLOWS_PACKAGE = "executorch.backends.test.suite.flows."


class _OtherFlowsAbsent(importlib.abc.MetaPathFinder):
    """The suite drops a flow that it cannot import, which saves seconds for each unused one."""

    def __init__(self, modules: Iterable[str]) -> None:
        self._modules = {"portable", *modules}

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        module = name.removeprefix(FLOWS_PACKAGE).partition(".")[0]
        if name.startswith(FLOWS_PACKAGE) and module not in self._modules:
            raise ModuleNotFoundError(f"{name} is not selected")


def load_flows(config: Config) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the flows that are registered, and the import error of selected ones that are not."""
    registry = importlib.import_module("executorch.backends.test.suite.flow")
    stock = [name for name in config.flows if name not in config.definitions]
    filter_ = _OtherFlowsAbsent(config.flows[name] for name in stock)
    if config.shortcuts:
        sys.meta_path.insert(0, filter_)
    flows = dict(registry.all_flows())
    if config.shortcuts:
        sys.meta_path.remove(filter_)
        if not flows.keys() >= set(stock):
            flows = dict(registry.all_flows())
    errors = {name: _import_error(config.flows[name]) for name in stock if name not in flows}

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


def _import_error(module: str) -> str:
    """The suite swallows it, so import the flow's module again. Empty: there is no such flow."""
    try:
        if importlib.util.find_spec(FLOWS_PACKAGE + module):
            importlib.import_module(FLOWS_PACKAGE + module)
    except Exception as error:
        return describe_error(error)
    return ""
