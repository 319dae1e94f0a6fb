"""Real architectures, as small as they can be made."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

WIDTH, HEADS, CONTEXT, VOCABULARY = 8, 2, 6, 10


def _conv_norm(inputs: int, outputs: int, size: int, **options: int) -> Any:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False, **options)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def _heads(tokens: Any) -> Any:
    return tokens.unflatten(-1, (HEADS, -1)).transpose(1, 2)


class ResidualBlock(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(_conv_norm(4, 6, 3, stride=2), nn.ReLU(), _conv_norm(6, 6, 3))
        self.shortcut = _conv_norm(4, 6, 1, stride=2)
        self.head = nn.Linear(6, 3)

    def forward(self, image: Any) -> Any:
        features = F.relu(self.body(image) + self.shortcut(image))
        return self.head(F.adaptive_avg_pool2d(features, 1).flatten(1))


class InvertedResidual(nn.Module):  # type: ignore[misc]
    """MobileNet's block, with squeeze and excitation."""

    def __init__(self) -> None:
        super().__init__()
        self.widen = nn.Sequential(
            _conv_norm(4, 8, 1), nn.Hardswish(), _conv_norm(8, 8, 3, groups=8), nn.ReLU6()
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Sigmoid())
        self.project = _conv_norm(8, 4, 1)

    def forward(self, image: Any) -> Any:
        wide = self.widen(image)
        return image + self.project(wide * self.gate(wide))


class UNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Conv2d(4, 3, 3, padding=1)
        self.up = nn.ConvTranspose2d(3, 5, 2, stride=2)
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, image: Any) -> Any:
        skip = F.relu(self.down(image))
        return self.head(torch.cat([self.up(F.max_pool2d(skip, 2)), skip], dim=1))


class VisionTransformer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(4, WIDTH, 2, stride=2)
        self.class_token = nn.Parameter(torch.randn(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.randn(1, 13, WIDTH) * 0.3)
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 12), nn.GELU(), nn.Linear(12, WIDTH))

    def forward(self, image: Any) -> Any:
        patches = self.patches(image).flatten(2).transpose(1, 2)
        class_tokens = self.class_token.expand(image.shape[0], -1, -1)
        tokens = torch.cat([class_tokens, patches], dim=1) + self.positions
        query, key, value = map(_heads, self.qkv(self.norm(tokens)).chunk(3, dim=-1))
        attended = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + attended.transpose(1, 2).flatten(2)
        return (tokens + self.mlp(tokens))[:, 0] * 0.5


class Decoder(nn.Module):  # type: ignore[misc]
    """One layer with an RMS norm, rotary positions, a KV cache and a gated output."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.norm = nn.RMSNorm(WIDTH, eps=1e-5)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.gated = nn.Linear(WIDTH, 2 * VOCABULARY, bias=False)
        angles = torch.outer(torch.arange(CONTEXT), torch.tensor([1.0, 0.1, 1.0, 0.1]))
        self.register_buffer("angles", angles, persistent=False)
        self.register_buffer("visible", torch.ones(CONTEXT, CONTEXT).tril().bool())
        for name in ("key_cache", "value_cache"):
            self.register_buffer(name, torch.zeros(1, HEADS, CONTEXT, WIDTH // HEADS))

    def forward(self, ids: Any, positions: Any) -> Any:
        tokens = self.embedding(ids)
        query, key, value = map(_heads, self.qkv(self.norm(tokens)).chunk(3, dim=-1))
        angles = self.angles[positions]
        turned = torch.cat([-key[..., 2:], key[..., :2]], dim=-1)
        self.key_cache[:, :, positions] = key * angles.cos() + turned * angles.sin()
        self.value_cache[:, :, positions] = value
        attended = F.scaled_dot_product_attention(
            query, self.key_cache, self.value_cache, self.visible[positions]
        )
        gate, logits = self.gated(tokens + attended.transpose(1, 2).flatten(2)).chunk(2, dim=-1)
        return gate.sigmoid() * logits
