"""A printed model is the model that it was printed from."""

import json
import runpy

import pytest

pytestmark = pytest.mark.suite


def conv_twins(torch):
    layers = [torch.nn.Conv2d(4, 4, 3, padding=1) for _ in range(2)]
    layers[1].load_state_dict(layers[0].state_dict())
    model = torch.nn.Sequential(layers[0], torch.nn.BatchNorm2d(4), layers[1])
    return model, (torch.randn(1, 4, 3, 3).to(memory_format=torch.channels_last),), None


def large(torch):
    return (
        torch.nn.Linear(64, 64).half(),
        (torch.randn(3, 64).half(),),
        [{0: torch.export.Dim("n")}],
    )


def odd(torch):
    class Odd(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("state", torch.zeros(4, 6))
            self.table = torch.randn(7, 12)[3:, ::2]

        def forward(self, x, ids):
            self.state.add_(self.table)
            x = (x + self.state)[ids].masked_fill(torch.arange(6) > 4, -torch.inf)
            y = torch.cond(x.max() > 0, lambda x: x.exp(), lambda x: x.tanh(), (x,))
            return y.split(2, 1)[1].reshape(ids.shape[0] * 2)

    size = 2 * torch.export.Dim("half", max=8)
    return Odd(), (torch.randn(4, 6), torch.tensor([3, 0, 1, 1])), {"x": None, "ids": {0: size}}


@pytest.mark.parametrize("make", [conv_twins, large, odd])
def test_both_versions_export_to_the_same_ops_and_the_second_has_the_same_values(make, tmp_path):
    import torch

    from bot.probe.repro.model_source import save_sources

    def ops(model, inputs, shapes):
        program = torch.export.export(model, inputs, dynamic_shapes=shapes, strict=True)
        nodes = [n for n in program.graph.nodes if n.op == "call_function" and n.users]
        return [str(n.target) for n in nodes], len(program.range_constraints), inputs[0].stride()

    model, inputs, shapes = make(torch)
    save_sources(tmp_path / "model.json", model.eval(), inputs, False, shapes)
    for source in json.loads((tmp_path / "model.json").read_text()):
        (tmp_path / "model.py").write_text(source)
        made = runpy.run_path(str(tmp_path / "model.py"))
        assert ops(made["model"], made["inputs"], made["dynamic_shapes"]) == ops(
            model, inputs, shapes
        )
        if make is conv_twins:
            assert torch.equal(made["model"]._0_weight, made["model"]._2_weight)
    assert torch.equal(made["model"](*made["sample"])[0], model(*inputs))
    assert (tmp_path / "model.pt").exists() == (make is large)
