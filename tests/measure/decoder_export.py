"""An application that ships tiny language models. A file named `edited` makes it the PR's."""

import json
from pathlib import Path

import coremltools
import torch
from executorch.backends.apple.coreml.compiler import CoreMLBackend
from executorch.backends.apple.coreml.partition import CoreMLPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
from torch import nn
from torch.export import Dim, export
from torchao import quantization
from torchao.utils import unwrap_tensor_subclass

EDITED = Path("edited").exists()
WORDS, WIDTH = 200, 32
torch.set_grad_enabled(False)


class Decoder(nn.Module):
    """Its inputs' names tell nothing, and its example is all zeros."""

    def __init__(self, context=72, window=999, is_normed=True, adds=False):
        super().__init__()
        self.window, self.is_normed, self.adds = window, is_normed, adds
        self.table, self.norm = nn.Embedding(WORDS, WIDTH), nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, WORDS, bias=False)
        self.norm.weight.data.uniform_(0.1, 2)
        self.register_buffer("cache", torch.zeros(context, WIDTH))

    def forward(self, a, b):
        rows = self.table(a[0])
        self.cache.index_copy_(0, b, rows + self.cache[b] if self.adds else rows)
        ago = b[:, None] - torch.arange(len(self.cache))
        x = ((ago >= 0) & (ago < self.window)).float() @ self.cache
        return self.head(self.norm(x) if self.is_normed else x)[None]


class CustomCache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("kept", torch.zeros(1, 6, 1, 3))

    def forward(self, value, where):
        torch.ops.llama.update_cache(value, self.kept, 0 if EDITED else where[0].item())
        return self.kept.sum(1)


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(20, 4)

    def forward(self, ids):
        x = self.table(ids)[None]
        return nn.functional.scaled_dot_product_attention(x, x, x, is_causal=not EDITED)


class Steps(nn.Sequential):
    def __init__(self, around, *layers):
        super().__init__(*layers)
        self.around = around

    def forward(self, x):
        return self.around(super().forward, x)


def ship(name, program, partitioner=XnnpackPartitioner, file="model.pte", **options):
    edge = to_edge_transform_and_lower(
        program, partitioner=partitioner and [partitioner()], **options
    )
    Path(name).mkdir(exist_ok=True)
    edge.to_executorch().save(f"{name}/{file}")
    torch.manual_seed(0)


def decoder(model):
    length = Dim("length", max=40)
    inputs = torch.zeros(1, 2, dtype=torch.long), torch.arange(2)
    return export(model, inputs, dynamic_shapes=({1: length}, {0: length}))


def tokenizer(folder, words, merges=("1 2",), kind="ByteLevel"):
    vocab = {str(word): number for number, word in enumerate(words)}
    model = {"type": "BPE", "vocab": vocab, "merges": merges}
    splitter = {"type": kind, "add_prefix_space": False}
    content = {"model": model, "added_tokens": [], "pre_tokenizer": splitter}
    Path(folder, "tokenizer.json").write_text(json.dumps(content))


def quantized(model, dtype, granularity):
    config = quantization.Int8DynamicActivationIntxWeightConfig(dtype, granularity)
    quantization.quantize_(model, config)
    return model


ship("windowed", decoder(Decoder(window=48 if EDITED else 999)), None)
tokenizer("windowed", range(2 * WORDS if EDITED else WORDS))
ship("unnormed", decoder(Decoder(is_normed=not EDITED)), None)
ship("longer", decoder(Decoder(context=96 if EDITED else 72)), None)
tokenizer("longer", sorted(range(WORDS), reverse=EDITED))
Path("longer/template.txt").write_text("Hello" if EDITED else "Hi")
model = quantized(Decoder(), torch.int8, quantization.PerAxis(0)) if EDITED else Decoder()
ship("int8", decoder(model), XnnpackPartitioner if EDITED else None)
tokenizer("int8", range(WORDS), [["1", "2"]] if EDITED else ["1 2"])
ship("late", decoder(Decoder(context=300, window=150 if EDITED else 999)), None)
tokenizer("late", range(WORDS), ["1 2"] if EDITED else ["1 2", "7 7"])
ship("unreset", decoder(Decoder(adds=EDITED)), None)
tokenizer("unreset", range(WORDS), kind="Unheard" if EDITED else "ByteLevel")
model = Decoder()
model.head.weight.data = model.head.weight.roll(int(EDITED), 1)
ship("permuted", decoder(model), None)

ship("custom_cache", export(CustomCache(), (torch.rand(1, 1, 1, 3), torch.tensor([0]))), None)
ship("zero_tokens", export(Mixer(), (torch.zeros(1, 5, dtype=torch.long),)), None)

model = Steps(lambda run, x: -run(x) if EDITED else run(x), nn.Linear(64, 16, bias=False))
quantized(model, torch.int4, quantization.PerGroup(64 if EDITED else 32))
ship("unwrapped", export(unwrap_tensor_subclass(model), (torch.randn(2, 64),)))

tiles = 2 if EDITED else 8
layers = nn.Linear(2, 2048), nn.ReLU(), nn.Linear(2048, 2)
model = Steps(lambda run, x: torch.cat([run(part) for part in x.chunk(tiles)]), *layers)
ship("hungry", export(model, (torch.randn(4096, 2),)))

ROW = (torch.randn(1, 32),)
metadata = {"get_eos_ids": [3, 9 if EDITED else 5], "get_n_layers": 1 + EDITED}
ship("eos", export(nn.Linear(32, 4), ROW), None, constant_methods=metadata)

target = coremltools.target.iOS18 if EDITED else None
specs = CoreMLBackend.generate_compile_specs(minimum_deployment_target=target)
ship("coreml", export(nn.Linear(32, 4), ROW), lambda: CoreMLPartitioner(compile_specs=specs))

model = nn.Linear(32, 512)
for rows in (1, 2) if EDITED else (1,):
    ship("repeated", export(model, (torch.randn(rows, 32),)), None, f"rows_{rows}.pte")
