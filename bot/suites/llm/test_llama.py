"""The export runs once for each recipe, in no flow. The probe watches it as any other lowering."""

import contextlib
import copy
from typing import Any
from unittest import mock

import pytest
import torch
from torch.export import export

from .llama import RECIPES, check, command


def called_and_exported(mod: Any, *arguments: Any, **keywords: Any) -> Any:
    """Dynamo traces the model's lines without running them, so they would count as not run."""
    if type(mod).__module__.startswith("executorch."):
        with contextlib.suppress(Exception), torch.no_grad():
            copy.deepcopy(mod)(*arguments[0], **(keywords.get("kwargs") or {}))
    return export(mod, *arguments, **keywords)


# The workers then share this import. If it fails, each test fails and says why.
with contextlib.suppress(Exception), mock.patch("torch.export.export", called_and_exported):
    command()


@pytest.mark.parametrize("recipe", RECIPES)
def test_llama(recipe: str) -> None:
    check(recipe)
