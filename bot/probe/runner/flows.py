"""Loads the selected flows, and keeps the reason when one cannot be loaded."""

import importlib
import importlib.util
import logging
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import describe_error
from ..protocol import Config, FlowConfig

FLOWS_PACKAGE = "executorch.backends.test.suite.flows."


@dataclass(eq=False)
class _HideOtherFlows:
    """Fails the import of unselected flows, which can take seconds or call a vendor's server."""

    modules: set[str]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        module = name.removeprefix(FLOWS_PACKAGE).partition(".")[0]
        if name.startswith(FLOWS_PACKAGE) and module not in self.modules:
            raise ModuleNotFoundError(f"{name} is not selected")


@dataclass(eq=False)
class _Forbid:
    reasons: Mapping[str, str]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self.reasons:
            raise ImportError(self.reasons[name])


def forbid_imports(reasons: Mapping[str, str]) -> None:
    """Some backends would download an SDK as they are imported."""
    sys.meta_path.insert(0, _Forbid(reasons))


def load_flows(config: Config) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the flows that are registered, and the import error of selected ones that are not."""
    registry = importlib.import_module("executorch.backends.test.suite.flow")
    stock = {name: flow for name, flow in config.flows.items() if name not in config.definitions}
    finder = _HideOtherFlows({"portable", *(flow.module for flow in stock.values())})
    sys.meta_path.insert(0, finder)
    flows, errors = dict(registry.all_flows()), {}
    sys.meta_path.remove(finder)

    for name in stock.keys() - flows.keys():
        try:
            if flow := _unregistered(stock[name]):
                flows[name] = flow
        except Exception as error:
            needs, words = stock[name].needs, describe_error(error)
            errors[name] = f"{needs} ({words})" if needs and needs not in words else words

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


def _unregistered(flow: FlowConfig) -> Any:
    """Imports the flow's module again, since the suite swallows its error or hides the flow."""
    if not importlib.util.find_spec(FLOWS_PACKAGE + flow.module):
        return None
    return getattr(importlib.import_module(FLOWS_PACKAGE + flow.module), flow.constant, None)
