"""Writes the two models that the demo's app ships."""

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torch.export import Dim


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, stride=2)
        self.head = nn.Linear(16, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features = self.stem(image).relu()
        return self.head(features.mean((2, 3), keepdim=True).flatten(1))


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(2000, 64)
        self.tags = nn.Linear(64, 8)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.tags(self.words(tokens))


def save(name: str, model: nn.Module, example: torch.Tensor, sizes: dict[int, Dim]) -> None:
    program = torch.export.export(model.eval(), (example,), dynamic_shapes=(sizes,))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    lowered.to_executorch().save(name)


save("classifier.pte", Classifier(), torch.randn(1, 3, 64, 64), {})
save("tagger.pte", Tagger(), torch.randint(2000, (16,)), {0: Dim("length", max=128)})
