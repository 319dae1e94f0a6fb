"""The models of tests become data, and the search tries the nearest first."""

import pytest

from bot.core.run import Case
from bot.core.usage import Usage, with_users
from bot.search.aim import BASE, Aim
from bot.search.examples import Borrowed, files_near, ranked
from bot.search.ops import Ops, OpSamples
from bot.search.precedents import tests_that_reach as reaching
from bot.suites.generated.model import Model, OpCall, Tensor, encoded
from bot.suites.generated.source import in_brief
from tests.search.models import search_run

OPS = Ops({f"torch.{op}": OpSamples((), (op,)) for op in ("sin", "cos")}, ["aten.sin aten.cos"])


def one_call(op, size=2):
    return encoded(Model({"x": Tensor((size,)), "y": OpCall(f"torch.{op}", ["$x"], {})}, ("y",)))


def lift(forward, *inputs, shapes=None, **members):
    import torch

    from bot.suites.generated.lifting import lifted

    module = type("Module", (torch.nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(module, name, member)
    return lifted(module.eval(), inputs, shapes)


@pytest.mark.suite
def test_a_module_keeps_its_calls_its_layout_and_how_it_holds_its_tensors():
    import torch

    def forward(self, x):
        low, high = self.conv(x).chunk(2, dim=1)
        return self.state.add_(low * high.size(1)), (high + self.offset).max(1).indices

    model = lift(
        forward,
        torch.randn(2, 3, 5, 5).to(memory_format=torch.channels_last),
        shapes={"x": {0: torch.export.Dim.AUTO}},
        conv=torch.nn.Conv2d(3, 4, 1, bias=False),
        state=torch.nn.Buffer(torch.ones(2, 2, 5, 5)),
        offset=torch.ones(5),
    )
    x, *held = model.tensors.values()
    assert (x.layout, x.dynamic, model.has_state) == ("channels_last", (0,), True)
    assert [each.held for each in held] == ["parameter", "buffer", "constant"]
    assert "y2 = y.chunk(2, dim=1)\ny3 = y2[0]\ny4 = y2[1]\ny5 = y3.mul(2)" in in_brief(model)
    assert model.tensor_of(model.outputs[1]) == Tensor((2, 5, 5), "int64")


@pytest.mark.suite
def test_a_module_that_draws_random_numbers_or_does_nothing_is_not_borrowed():
    import torch

    with pytest.raises(ValueError, match="random"):
        lift(lambda self, x: x + torch.rand(1), torch.randn(2))
    with pytest.raises(ValueError, match="no op"):
        lift(lambda self, x: x, torch.randn(2))


def test_the_test_that_ran_the_change_comes_first_and_then_the_named_op():
    names = [f"composites/test_a.py::test_it[xnnpack-{op}]" for op in ("tan", "cos", "sin")]
    cases = [Case(name, 0, "xnnpack", "passed") for name in names]
    usage = with_users(Usage(tuple(names)), {("a.py", "f"): [0b111, 0b001]}, {})
    aim = Aim({(BASE, "a.py", "f"): {1}}, {("a.py", "f")}, {"a.py"}, keys={"sin": 8})
    aim.tests = reaching(search_run(*cases, usage=usage), BASE, aim, "flow")
    examples = [
        Borrowed(f"test_it[flow-{op}]", one_call(op), "test_a.py") for op in ("cos", "sin", "tan")
    ]
    assert ranked(examples, aim, OPS, 0) == [one_call(op) for op in ("tan", "sin", "cos")]


def test_one_family_does_not_crowd_out_the_others():
    models = [*(one_call("sin", size) for size in range(50)), one_call("cos")]
    examples = [Borrowed("test_it", model, "test_a.py") for model in models]
    assert one_call("cos") in ranked(examples, Aim(keys={"sin": 8, "cos": 4}), OPS, 0)[:4]


def test_a_test_file_is_borrowed_if_it_is_near_or_named_after_an_op_of_the_change():
    sine, cosine, near = (f"backends/a/test/test_{name}.py" for name in ("sin", "cos", "pass"))
    aim = Aim(keys={"sin": 8}, tests={near: 3, "composites/test_a.py::test_it[flow]": 8})
    sources = dict.fromkeys([sine, cosine, near, "backends/a/sin.py"], "")
    assert files_near(aim, sources, OPS) == [near, sine]
