"""A recipe says how to make a model from another. The same recipe always gives the same model."""

import contextlib
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from . import vary_calls, vary_graph, vary_tensors
from .draw import Draw, Signature
from .model import MOST_CALLS, Layer, Model, OpCall, Word, decoded, encoded

VARIATIONS = {**vary_graph.VARIATIONS, **vary_calls.VARIATIONS, **vary_tensors.VARIATIONS}
TRIES = 40  # of one variation


class Recipe(NamedTuple):
    flow: str
    model: str  # encoded
    variations: Sequence[str] = ()
    partners: Sequence[str] = ()  # encoded samples of the op that a graph may gain
    seed: int = 0
    numbers: Sequence[int] = ()
    words: Sequence[Word] = ()
    names: Sequence[str] = ()
    in_full: bool = False  # whether to record the lowered graph and the reasons for it


def made(
    recipe: Recipe,
    settled: Callable[[Model], Model],
    signatures_of: Callable[[Layer | OpCall], list[Signature]],
) -> Model | None:
    """A variation that does not fit is left out. None: the model is not valid, or none fits."""
    random = Random(recipe.seed)

    def partner() -> Model:
        return decoded(random.choice(recipe.partners))

    draw = Draw(random, recipe.numbers, recipe.names, recipe.words, partner, settled, signatures_of)
    draw.operand = random.choice((0, 0, random.randrange(60)))
    try:
        model = start = vary_graph.with_an_input(settled(decoded(recipe.model)), draw)
    except Exception:
        return None
    for name in sorted(recipe.variations, key=list(VARIATIONS).index):
        model = _varied(model, name, draw)
    return None if recipe.variations and model == start else model


def _varied(model: Model, name: str, draw: Draw) -> Model:
    for attempt in range(TRIES):
        draw.operand += attempt % 10 == 9
        with contextlib.suppress(Exception):
            varied = draw.settled(VARIATIONS[name].apply(model, draw))
            varied = decoded(encoded(vary_graph.with_an_input(varied, draw)))
            if varied != model and len(varied.calls) <= MOST_CALLS:
                return varied
    return model
