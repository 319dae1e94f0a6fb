"""Loads the selected flows, and keeps the reason when one cannot be loaded."""

import importlib
import importlib.util
import logging
import pkgutil
import sys
from dataclasses import dataclass
from typing import Any

from .errors import describe_error
from .protocol import Config

FLOWS_PACKAGE = "executorch.backends.test.suite.flows."


@dataclass(eq=False)
class _HideOtherFlows:
    """Fails the import of unselected flows. The suite then drops them, which saves seconds."""

    modules: set[str]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        module = name.removeprefix(FLOWS_PACKAGE).partition(".")[0]
        if name.startswith(FLOWS_PACKAGE) and module not in self.modules:
            raise ModuleNotFoundError(f"{name} is not selected")


def load_flows(config: Config) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the flows that are registered, and the import error of selected ones that are not."""
    registry = importlib.import_module("executorch.backends.test.suite.flow")
    stock = [name for name in config.flows if name not in config.definitions]
    finder = _HideOtherFlows({"portable", *(config.flows[name] for name in stock)})
    if config.shortcuts:
        sys.meta_path.insert(0, finder)
    flows = dict(registry.all_flows())
    if config.shortcuts:
        sys.meta_path.remove(finder)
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
    """Imports the module again, since the suite swallows its error. "" if there is none."""
    try:
        if importlib.util.find_spec(FLOWS_PACKAGE + module):
            importlib.import_module(FLOWS_PACKAGE + module)
    except Exception as error:
        return describe_error(error)
    return ""
