"""An application's export script, for the tests. A file named `edited` makes it the PR's."""

import copy
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir import ExecutorchBackendConfig, to_edge, to_edge_transform_and_lower
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from torch import nn
from torch.export import Dim, export
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

EDITED = Path("edited").exists()


class Net(nn.Module):
    def __init__(self, forward, **layers):
        super().__init__()
        self.steps = forward
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.steps(self, x)


class Pair(nn.Module):
    def forward(self, left, right):
        return left - 2 * right


class Swapped(nn.Module):
    def forward(self, right, left):
        return left - 2 * right


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        return self.total.add_(x) + 1


def ship(name, program, delegates=True, **config):
    partitioners = [XnnpackPartitioner()] if delegates else None
    edge = to_edge_transform_and_lower(program, partitioner=partitioners)
    return write(name, edge.to_executorch(ExecutorchBackendConfig(**config)))


def write(name, lowered):
    Path(name).mkdir()
    lowered.save(f"{name}/model.pte")
    lowered.write_tensor_data_to_file(name)
    torch.manual_seed(0)  # so that one model's edit leaves the next one's weights alone


def two_layers():
    return Net(lambda m, x: m.b(m.a(x).relu()), a=nn.Linear(32, 32), b=nn.Linear(32, 8))


def int8(model, inputs, scale):
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
    prepared = prepare_pt2e(export(model, inputs).module(), quantizer)
    prepared(inputs[0] * scale)
    return export(convert_pt2e(prepared), inputs, strict=True)


ROW = (torch.randn(1, 32),)  # drawn with no seed of the script's own
ship("same", export(two_layers(), ROW))
ship("forgotten", export(two_layers(), ROW), delegates=not EDITED)
ship("calibrated", int8(two_layers(), ROW, 1) if EDITED else export(two_layers(), ROW))
ship("miscalibrated", int8(two_layers(), ROW, 0.5) if EDITED else export(two_layers(), ROW))
ship("swapped", export(Swapped() if EDITED else Pair(), (torch.randn(4), torch.randn(4))))

model = two_layers()
model.b.weight.data *= -1 if EDITED else 1
ship("retrained", export(model, ROW))

module = export(two_layers(), ROW).module()
if EDITED:
    delegate_external_constants_pass_unlifted(module, gen_tag_fn=lambda node: node.name[0])
ship("external", export(module, ROW))

TOKENS = (torch.tensor([[1, 2, 3]]),)
for name, longest in {"shorter": 8, "longer": 64}.items():
    model = Net(lambda m, x: m.out(m.embed(x)), embed=nn.Embedding(9, 64), out=nn.Linear(64, 64))
    length = Dim("length", min=1, max=longest if EDITED else 32)
    ship(name, export(model, TOKENS, dynamic_shapes=({1: length},)))

# With a table cut short, this passes on the example, and fails at the longest input alone.
model = Net(lambda m, x: m.embed(x.cumsum(1)), embed=nn.Embedding(99, 4))
length = Dim("length", max=8)
program = export(model, TOKENS, dynamic_shapes=({1: length},))
edge = to_edge(program)
if EDITED:
    edge.exported_program().state_dict["embed.weight"] = nn.Parameter(
        model.embed.weight[:7].clone()
    )
    [table] = [
        node for node in edge.exported_program().graph.nodes if node.name == "p_embed_weight"
    ]
    table.meta["val"] = table.meta["val"][:7]
write("long_only", edge.to_executorch())

embed, head = nn.Embedding(256, 32), nn.Linear(32, 256, bias=False)
head.weight = copy.deepcopy(embed.weight) if EDITED else embed.weight
model = Net(lambda m, x: m.head(m.embed(x)), embed=embed, head=head)
ship("untied", export(model, TOKENS), delegates=EDITED)

convolution = nn.Conv2d(8, 8, 3, stride=1 if EDITED else 4, padding=1)
model = Net(lambda m, x: m.conv(x).mean((2, 3)), conv=convolution)
ship("strided", export(model, (torch.rand(1, 8, 16, 16),)))

model, image = nn.Conv2d(16, 16, 3), torch.randn(1, 16, 4, 4)
ship("halved", export(model.half(), (image.half(),)) if EDITED else export(model, (image,)))

counter = Counter()
ship("stateful", {name: export(counter, (torch.ones(4),)) for name in ("add", "again")}, False)
assert not counter.total.any(), "watching must not move the model's state"
ship("random", export(Net(lambda m, x: x + torch.rand(4) * (1 + EDITED)), (torch.ones(4),)), False)
