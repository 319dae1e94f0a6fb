"""Exports a small random Llama with ExecuTorch's own command, and decodes a few tokens with it.

The reference is written out here, with no cache, so a bug in ExecuTorch's own model cannot hide
by moving both answers alike.
"""

import importlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F

COMMAND = "executorch.extension.llm.export.export_llm"
DIM, HIDDEN, HEADS, KV_HEADS, VOCABULARY = 64, 192, 4, 2, 128
HEAD, EPSILON, ROPE_BASE = DIM // HEADS, 1e-5, 10_000
PARAMS = {
    "dim": DIM,
    "multiple_of": 32,
    "n_heads": HEADS,
    "n_kv_heads": KV_HEADS,
    "norm_eps": EPSILON,
    "vocab_size": VOCABULARY,
}
PROMPT, DECODED = 4, 4  # the prompt goes in at once, and each later token by itself

OPTIONS = [
    "model.use_kv_cache=True",
    "backend.xnnpack.enabled=True",
    "backend.xnnpack.extended_ops=True",
    "export.max_seq_length=16",
    "export.max_context_length=16",
]
# Each recipe has its options, its layers, and the least signal to noise that it must reach, in dB.
# A wrong mask within the prompt shows only with a second layer, which doubles the export's time.
RECIPES = {
    "float32": (["model.dtype_override=fp32"], 2, 80),
    "bfloat16": (["model.dtype_override=bf16"], 1, 25),
    "8da4w": (["quantization.qmode=8da4w", "quantization.group_size=32"], 1, 22),
    "custom_sdpa": (["model.use_sdpa_with_kv_cache=True"], 2, 80),
}


class OtherInterface(Exception):
    """The export cannot be called in the way that this file knows, so nothing was measured."""


def check(recipe: str) -> float:
    """Returns the signal to noise of the worst step's logits."""
    options, layers, least_db = RECIPES[recipe]
    torch.manual_seed(0)
    weights, tokens = checkpoint(layers), torch.randint(VOCABULARY, (PROMPT + DECODED,))
    expected = reference(weights, layers, tokens)[PROMPT - 1 :]
    actual = decode(export(weights, layers, options), tokens)
    ratios = 20 * (expected.norm(dim=1) / (actual - expected).norm(dim=1)).log10()
    for step, decibels in enumerate(ratios.tolist()):
        where = "the cached tokens" if step else "the prompt"
        if not decibels >= least_db:
            raise AssertionError(f"wrong logits after {where}: {decibels:.1f} dB from eager")
    return float(ratios.min())


def checkpoint(layers: int) -> dict[str, Any]:
    """Random weights, named as in Meta's checkpoints."""
    layer = {
        "attention.wq": (DIM, DIM),
        "attention.wk": (KV_HEADS * HEAD, DIM),
        "attention.wv": (KV_HEADS * HEAD, DIM),
        "attention.wo": (DIM, DIM),
        "feed_forward.w1": (HIDDEN, DIM),
        "feed_forward.w2": (DIM, HIDDEN),
        "feed_forward.w3": (HIDDEN, DIM),
        "attention_norm": (DIM,),
        "ffn_norm": (DIM,),
    }
    shapes = {"tok_embeddings": (VOCABULARY, DIM), "norm": (DIM,), "output": (VOCABULARY, DIM)}
    shapes |= {f"layers.{n}.{name}": each for n in range(layers) for name, each in layer.items()}
    return {f"{name}.weight": _weight(*shape) for name, shape in shapes.items()}


def _weight(rows: int, columns: int = 0) -> Any:
    """A matrix holds two values that 4 bits store exactly, so that noise cannot hide a bug."""
    if not columns:
        return torch.rand(rows) + 0.5
    return torch.where(torch.rand(rows, columns) < 1 / 3, -1, 0.5) * (2 / columns) ** 0.5


def reference(weights: dict[str, Any], layers: int, tokens: Any) -> Any:
    """The logits after each token."""
    angles = torch.arange(len(tokens))[:, None] * ROPE_BASE ** -(torch.arange(0, HEAD, 2) / HEAD)

    def linear(x: Any, name: str) -> Any:
        return F.linear(x, weights[f"{name}.weight"])

    def norm(x: Any, name: str) -> Any:
        return F.rms_norm(x, [DIM], weights[f"{name}.weight"], EPSILON)

    def heads(x: Any, name: str) -> Any:
        return linear(x, name).unflatten(1, (-1, HEAD)).transpose(0, 1)

    def rotated(x: Any) -> Any:
        pairs = torch.view_as_complex(x.unflatten(2, (-1, 2)))
        return torch.view_as_real(pairs * (1j * angles).exp()).flatten(2)

    x = weights["tok_embeddings.weight"][tokens]
    for layer in (f"layers.{n}" for n in range(layers)):
        y = norm(x, f"{layer}.attention_norm")
        q, k, v = (heads(y, f"{layer}.attention.w{each}") for each in "qkv")
        y = F.scaled_dot_product_attention(
            rotated(q), rotated(k), v, is_causal=True, enable_gqa=True
        )
        x = x + linear(y.transpose(0, 1).flatten(1), f"{layer}.attention.wo")
        y = norm(x, f"{layer}.ffn_norm")
        y = F.silu(linear(y, f"{layer}.feed_forward.w1")) * linear(y, f"{layer}.feed_forward.w3")
        x = x + linear(y, f"{layer}.feed_forward.w2")
    return linear(norm(x, "norm"), "output")


def command() -> Any:
    """The function that `python -m` calls."""
    try:
        module = importlib.import_module(COMMAND)
    except ModuleNotFoundError as error:
        if not f"{COMMAND}.".startswith(f"{error.name}."):
            raise
        raise OtherInterface(f"there is no module {COMMAND}") from None
    if not hasattr(module, "main"):
        raise OtherInterface(f"{COMMAND} has no function main")
    return module.main


def export(weights: dict[str, Any], layers: int, options: list[str]) -> bytes:
    main = command()
    with tempfile.TemporaryDirectory() as folder:
        torch.save(weights, f"{folder}/llama.pth")
        Path(folder, "params.json").write_text(json.dumps(PARAMS | {"n_layers": layers}))
        files = [
            f"base.checkpoint='{folder}/llama.pth'",
            f"base.params='{folder}/params.json'",
            f"export.output_name='{folder}/llama.pte'",
            f"hydra.run.dir='{folder}'",
        ]
        arguments = ["export_llm", *OPTIONS, *options, *files]
        # Without this variable, Hydra prints an exception and exits.
        with mock.patch("sys.argv", arguments), mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
            try:
                main()
            except SystemExit as error:
                if error.code == 2:  # argparse refused the arguments
                    raise OtherInterface(f"{COMMAND} takes other arguments") from None
                if error.code:
                    raise RuntimeError(f"{COMMAND} exited with {error.code}") from None
            except Exception as error:
                if type(error).__name__ == "ConfigCompositionException":
                    raise OtherInterface(str(error).partition("\n")[0]) from None
                raise
        return Path(folder, "llama.pte").read_bytes()


def decode(pte: bytes, tokens: Any) -> Any:
    """The logits after the prompt, and after each later token."""
    from executorch.extension.pybindings import portable_lib

    module = portable_lib._load_for_executorch_from_buffer(pte)
    if (count := module.method_meta("forward").num_inputs()) != 2:
        raise OtherInterface(f"the program takes {count} inputs, not tokens and a position")
    logits, start = [], 0
    for step in tokens.split([PROMPT] + [1] * DECODED):
        output = module.forward([step[None].clone(), torch.tensor([start])])[0]
        logits.append(output.reshape(-1, VOCABULARY)[-1].float().clone())
        start += len(step)
    return torch.stack(logits)
