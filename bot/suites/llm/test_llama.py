"""The export runs once for each recipe, in no flow. The probe watches it as any other lowering."""

import contextlib

import pytest

from .llama import RECIPES, check, command

# The workers then share this import. If it fails, each test fails and says why.
with contextlib.suppress(Exception):
    command()


@pytest.mark.parametrize("recipe", RECIPES)
def test_llama(recipe: str) -> None:
    check(recipe)
