"""Calls a method as an app would: step after step, on varied inputs that are valid for it.

Nothing here knows a model's names or ops. The program itself shows which integers it takes,
whether it keeps state, and whether it scores the next token.
"""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ..protocol import ROUNDING_DB
from .distance import EXACT_DB, furthest, is_integer, tensors_of
from .examples import Example, counting_from, is_position, resized
from .isolation import isolated
from .loading import Loadable, passable
from .made_up_calls import MADE_UP, varied
from .sequences import distance_of

MOST_STEPS, PROMPT_LENGTH, STEPS_AFTER_A_PROMPT = 64, 32, 4
LATE_STEPS, REPEATED_STEPS = 32, 16
# A context is filled in chunks, and no further than these limits.
LONGEST_CHUNK, MOST_POSITIONS, MOST_FILLING_SECONDS = 256, 8192, 20
NO_INDEX = 2**20  # An input that takes this much is no index.
PADDING = 0.02  # A model can score a few tokens more or fewer than it takes.


class Stepper:
    """`calls` are one method's, with the example first."""

    def __init__(self, loadable: Loadable, calls: list[Example]) -> None:
        self._loadable, self._calls, method = loadable, calls, calls[0].method
        self._has_state = method in loadable.kit.with_state
        self._positions = [is_position(each, self._has_state) for each in calls[0].inputs]
        self._least, module = self._smallest_inputs(), loadable.module()
        outputs = module.run_method(method, passable(self._least))
        self._ranges = [self._range(module, index) for index in range(len(self._least))]
        matches = [
            (size, index, place)
            for index, size in enumerate(self._ranges)
            for place, each in enumerate(outputs)
            if size and tensors_of(each) and each.is_floating_point() and each.dim()
            if abs(each.shape[-1] - size) <= PADDING * size
        ]
        # The input that takes tokens, and the output that scores them.
        self._tokens: int | None = max(matches)[1] if matches else None
        self._scores: int | None = max(matches)[2] if matches else None
        self._text: list[int] = []
        self._has_state = self._has_state or self._remembers()
        for index, size in enumerate(self._ranges):
            # With no state, a lone 0 is as likely a speaker or a class, and any value will do.
            if size and not self._has_state and self._least[index].numel() == 1:
                self._positions[index] = False

    def sequences(self) -> Iterator[list[Example]]:
        """Each is for a freshly loaded program, and ends where this program refuses to go on."""
        example = self._calls[0]
        decodes = self._has_state and self._tokens is not None
        label = "decode steps" if decodes else "many steps" if self._has_state else "varied inputs"
        # A second call shows state that only the other side keeps.
        steps = self._sequence(label, self._least, MOST_STEPS if self._has_state else 2)
        if decodes and steps:
            rows = (step.inputs[self._tokens or 0] for step in steps)
            self._text = [token for row in rows for token in _last_row(row).tolist()]
            steps[-1] = steps[-1]._replace(phase="decode")
        yield [example if decodes and steps else example._replace(phase="")]
        yield steps or [call for call in self._calls[1:] if call.inputs is self._least]
        if self._has_state and any(self._positions) and steps:
            yield self._started_again(steps)
            yield self._late_steps(steps)
        for call in self._calls:
            if _shapes(call.inputs) != _shapes(self._least):
                label = "varied inputs" if call is example else call.label
                yield self._sequence(label, call.inputs, 1) or [call]
        # One more than the least size is what a range with a stride refuses.
        if inputs := self._sized(lambda least: least + 1):
            yield self._sequence("a size within the range", inputs, 1)
        if decodes and (inputs := self._sized(partial(max, PROMPT_LENGTH))):
            steps = self._sequence("a prompt and its next steps", inputs, 1 + STEPS_AFTER_A_PROMPT)
            yield [step if step.continues else step._replace(phase="prefill") for step in steps]

    def _started_again(self, steps: list[Example]) -> list[Example]:
        """An app starts a new conversation by going back to position 0, if the program allows."""
        again, calls = steps[:REPEATED_STEPS], []
        # The first conversation has other inputs, so that whatever is left of it shows.
        for step, other in zip(steps, reversed(steps), strict=True):
            values = zip(self._positions, step.inputs, other.inputs, strict=True)
            inputs = [own if stays else others for stays, own, others in values]
            calls.append(_unheard(step._replace(inputs=inputs)))
        calls += (each._replace(continues=True) for each in again)
        answers = isolated(
            lambda: itertools.islice(self._loadable.answers(calls), len(steps), None)
        )
        apart = len(answers) == len(again) and distance_of(again, answers)
        if not apart or apart[0] < ROUNDING_DB:
            return []
        return [each._replace(label="steps after a new start", phase=None) for each in calls]

    def _late_steps(self, steps: list[Example]) -> list[Example]:
        ranges = filter(None, itertools.compress(self._ranges, self._positions))
        if steps[-1].end >= (end := min([MOST_POSITIONS, *ranges])):
            return []
        filled = end - LATE_STEPS * steps[0].end
        chunk = self._sized(partial(max, min(filled, LONGEST_CHUNK))) or self._least
        return self._sequence("steps late in the context", chunk, LATE_STEPS, filled=filled)

    def _smallest_inputs(self) -> list[Any]:
        call = min(self._calls, key=lambda c: sum(each.numel() for each in tensors_of(c.inputs)))
        if call.label != MADE_UP:
            return call.inputs
        # A bare file has no lower bounds, but a decoder takes one token.
        short = [
            resized(value, [*value.shape[:-1], 1])
            if slot.get("is_dynamic") and is_integer(value) and value.dim()
            else value
            for value, slot in zip(call.inputs, self._loadable.kit.inputs[call.method], strict=True)
        ]
        is_taken = isolated(lambda: [bool(self._loadable.answer(call._replace(inputs=short)))])
        return short if is_taken else call.inputs

    def _range(self, module: Any, index: int) -> int:
        """How many values an integer input takes, from 0 up. It is 0 if there is no end to them."""
        if not (is_integer(value := self._least[index]) and value.numel()):
            return 0

        def takes(number: int) -> bool:
            inputs = passable(self._least)
            inputs[index].fill_(number)
            return bool(isolated(lambda: [len(module.run_method(self._calls[0].method, inputs))]))

        taken, refused = int(value.min()), NO_INDEX
        if takes(refused):
            return 0
        while refused - taken > 1:
            middle = (taken + refused) // 2
            taken, refused = (middle, refused) if takes(middle) else (taken, middle)
        return max(0, refused)

    def _remembers(self) -> bool:
        """Whether a call's answer depends on the call before it, however the state is written."""
        steps = [] if self._calls[0].is_random else self._sequence("", self._least, 2, moves=True)
        alone = isolated(lambda: map(self._loadable.answer, steps[1:]))
        apart = alone and furthest(steps[1].expected or [], alone[0], "")
        return bool(apart and apart[0] < EXACT_DB)

    def _sized(self, size_from: Any) -> list[Any]:
        """Inputs with each dynamic size set from its least. It is empty if there are none."""
        shapes: list[Any] = []
        for values in zip(self._least, *(call.inputs for call in self._calls), strict=True):
            sizes = zip(*(each.shape for each in tensors_of(values)), strict=True)
            shapes.append([min(size_from(min(each)), max(each)) for each in sizes])
        inputs = list(map(resized, self._calls[0].inputs, shapes))
        return [] if _shapes(inputs) == _shapes(self._least) else inputs

    def _sequence(
        self, label: str, first: list[Any], count: int, moves: bool = False, filled: int = 0
    ) -> list[Example]:
        """The `count` steps come after unheard ones, which lead up to the position `filled`."""
        # What comes with a decoder's tokens, such as an encoder's output, stays as it is.
        moves = self._tokens is None and (moves or self._has_state)
        return isolated(partial(self._steps, label, first, count, moves, filled))

    def _steps(
        self, label: str, first: list[Any], count: int, moves: bool, filled: int
    ) -> Iterator[Example]:
        example, module = self._calls[0], self._loadable.module()
        generator, position, tokens = torch.Generator().manual_seed(0), 0, self._tokens
        first, later = (
            [varied(each, generator) if _is_flat(each) else each for each in inputs]
            for inputs in (first, self._least)
        )
        later = first if _shapes(first) == _shapes(later) else later
        writes = self._has_state and tokens is not None and not self._text
        text = _last_row(first[tokens or 0]).tolist() if writes else self._text
        until, chunk, step = time.process_time() + MOST_FILLING_SECONDS, 0, 0
        while count:
            filled = filled if time.process_time() < until else 0
            inputs, length = list(later if step and position + chunk > filled else first), 1
            for index, value in enumerate(inputs):
                if index == tokens and text:
                    chosen = torch.tensor(text)[counting_from(position, value) % len(text)]
                    inputs[index] = torch.empty_like(value).copy_(chosen)
                elif self._positions[index] and index != tokens:
                    inputs[index] = counting_from(position, value)
                elif size := self._ranges[index]:
                    inputs[index] = torch.empty_like(value).random_(size, generator=generator)
                elif moves and tensors_of(value) and not is_integer(value):
                    # The example's own values stay within what a quantizer was calibrated for.
                    moved = value.flatten().roll(step).view(value.shape)
                    inputs[index] = torch.empty_like(value).copy_(moved)
                if index == tokens or self._positions[index]:
                    length = max(length, len(_last_row(value)))
            outputs = list(module.run_method(example.method, passable(inputs)))
            is_heard, position = position >= filled, position + length
            call = Example(example.method, label, inputs, outputs, example.is_random)
            call = call._replace(continues=step > 0, scores=self._scores, end=position)
            yield call if is_heard else _unheard(call)
            chunk, step, count = chunk or length, step + 1, count - is_heard
            if writes:
                # The likeliest tokens that are not yet used make a text that does not repeat.
                scores = _last_row(outputs[self._scores or 0])[: self._ranges[tokens or 0]]
                ranked = scores.argsort(descending=True, stable=True).tolist()
                used = set(text[-(len(ranked) // 2) :])
                text += [token for token in ranked if token not in used][:length]


def _unheard(call: Example) -> Example:
    """A call that only builds up state. Its outputs are neither kept nor compared."""
    return call._replace(expected=[None] * len(call.expected or ()))


def _last_row(tensor: Any) -> Any:
    return tensor.reshape(-1, tensor.shape[-1] if tensor.dim() else 1)[-1]


def _shapes(inputs: list[Any]) -> list[Any]:
    return [each.shape for each in tensors_of(inputs)]


def _is_flat(value: Any) -> bool:
    """A constant input, such as torch.zeros, shows few of the changes to a model."""
    return isinstance(value, torch.Tensor) and value.numel() > 1 and value.min() == value.max()
