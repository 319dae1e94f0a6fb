"""Generated models and their cases, for tests."""

from bot.core.run import Case, Selection
from bot.suites.generated.model import Layer, Model, OpCall, Tensor, encoded
from tests import builders

LINEAR_THEN_NORM = Model(
    {
        "x": Tensor((2, 4, 6)),
        "layer": Layer("torch.nn.Linear", [6, 4], {}),
        "layer2": Layer("torch.nn.BatchNorm1d", [4], {"affine": False}),
        "y": OpCall("$layer", ["$x"], {}),
        "y2": OpCall("$layer2", ["$y"], {}),
    },
    ("y2",),
)
TEXT = encoded(LINEAR_THEN_NORM)


def generated(outcome="passed", flow="xnnpack", **fields):
    defaults = {"model": TEXT, "delegated": {builders.ADD: 1}, "undelegated": {}}
    failure = {"stage": "lower", "error": "KeyError: 'x'"} if outcome == "failed" else {}
    test = f"search/0a1b2c3d::test_linear_batchnorm1d[{flow}]"
    return Case(test, 0, flow, outcome, reruns=(outcome,), **defaults | failure | fields)


def search_run(*cases, **fields):
    defaults = {"selection": Selection(searched=("xnnpack",)), "flows": {}}
    return builders.run(*cases, **defaults | fields)
