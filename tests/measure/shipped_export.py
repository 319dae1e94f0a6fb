"""An application's export script, for the tests. A file named `edited` makes it the PR's."""

import copy
import io
from pathlib import Path

import torch
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir import ExecutorchBackendConfig, to_edge, to_edge_transform_and_lower
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.exir.passes.quantize_io_pass import QuantizeInputs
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


class Decoder(nn.Module):
    def __init__(self, length, forgets=False):
        super().__init__()
        self.forgets = forgets
        self.register_buffer("cache", torch.zeros(length, 4))

    def forward(self, x, input_pos):
        self.cache.index_copy_(0, input_pos, x)
        return x[0] + 0 * self.cache.sum(0) if self.forgets else self.cache.sum(0)


class Drifting(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Parameter(torch.zeros(4), requires_grad=False)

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

STEP = (torch.rand(1, 4), torch.tensor([0]))
ship("short_cache", export(Decoder(4 if EDITED else 16), STEP), False)
ship("forgetful", export(Decoder(16, forgets=EDITED), STEP), False)

model = Net(lambda m, x: m.a(x if EDITED else x / 255), a=nn.Linear(32, 8))
ship("flat_example", export(model, (torch.zeros(1, 32),)))

model = Net(
    lambda m, x: m.a(x.view(-1, 4)).flatten() if EDITED else x + m.a.bias[0], a=nn.Linear(4, 4)
)
length = 4 * Dim("rows", min=1, max=8) if EDITED else Dim("length", min=4, max=32)
ship("strided_range", export(model, (torch.rand(8),), dynamic_shapes=({0: length},)), False)

layers = {"a": nn.Linear(32, 8)} | ({} if EDITED else {"unused": nn.Linear(2, 2)})
ship("stray", export(Net(lambda m, x: m.a(x).sigmoid() if EDITED else m.a(x), **layers), ROW))

model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).eval()
model[1].running_mean += 5 * EDITED
ship("statistics", export(model, (torch.rand(1, 3, 4, 4),)))

model, image, saved = (
    nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).eval(),
    (torch.randn(1, 3, 4, 4),),
    io.BytesIO(),
)
torch.export.save(int8(model, image, 0.3) if EDITED else export(model, image), saved)
saved.seek(0)
ship("reloaded", torch.export.load(saved))

edge = to_edge(int8(nn.Conv2d(3, 8, 3), image, 0.3 if EDITED else 1))
edge = edge.transform([QuantizeInputs(edge, [0])]).to_backend(XnnpackPartitioner())
write("int8_inputs", edge.to_executorch())

module = export(two_layers(), ROW).module()
module.b.weight = nn.Parameter(-module.b.weight)
ship("edited_graph", export(module, ROW))

model = Net(lambda m, x: (x * (9 if EDITED else 1), x + torch.rand(4)))
ship("sampler", export(model, (torch.rand(4),)), False)

program = export(Net(lambda m, x: m.a(x * (255 if EDITED else 2)), a=nn.Linear(32, 8)), ROW)
write(
    "gpu", to_edge_transform_and_lower(program, partitioner=[VulkanPartitioner()]).to_executorch()
)

drifting = Drifting()
ship("drifting", export(drifting, (torch.ones(4),)), False)
assert not drifting.total.any()
