"""Buffers that a model writes to, and other writes in place.

The suite calls a model several times before it compares, and a PTE does not store a mutable
buffer's contents. So each buffer starts at zero, and a second call writes what the first did.
"""

from typing import Any

import torch

from .steps import Chain, Rows, cases, crossed, lower, only

BUFFERS: Rows = {
    "buffer": lambda state: state,
    "not_persistent": lambda transient_state: transient_state,
}


def _write_slice(x: Any, rows: Any) -> Any:
    x[1:3] = rows[:2] + 1
    return x


def _write_index(x: Any, rows: Any, ids: Any) -> Any:
    x[ids] = rows[:4] + 1
    return x


# Here `x` is the buffer.
WRITES: Rows = {
    "copy": lambda x, rows: x.copy_(rows + 1),
    "slice": _write_slice,
    "index_put": _write_index,
    "index_copy": lambda x, rows, position: x.index_copy_(0, position, rows[:1] + 1),
    "maximum": lambda x, rows: x.copy_(torch.maximum(x, rows)),
}
READ: Rows = {"linear": lambda x, linear: linear(x)}

OTHER_WRITES: Rows = {
    "buffer_returned": lambda rows, state: state.copy_(rows.tanh() * 2),
    "written_after_output": lambda rows, state, linear: (linear(rows), state.copy_(rows * 2) + 1),
    "two_buffers": lambda rows, state, state2: state2.copy_(-rows) * state.copy_(rows.sigmoid()),
    "outputs_around_write": lambda rows, state: (rows + 1, state.copy_(rows * 2).tanh(), -rows),
    "conv_into_buffer": lambda image, conv, image_state: image_state.copy_(conv(image)) + image,
    "value_still_needed": (lambda rows: rows.sin(), lambda x: (x.clone().mul_(2).relu_(), x + 1)),
    "into_a_temporary": (lambda rows: rows * 2, _write_index),
    "into_zeros": (lambda rows: torch.zeros_like(rows), _write_slice),
}


@cases(
    crossed(only(BUFFERS, "buffer"), WRITES, READ),
    crossed(only(BUFFERS, "not_persistent"), only(WRITES, "index_put maximum"), READ),
    OTHER_WRITES,
)
def test_mutation(test_runner: Any, steps: Chain) -> None:
    # A buffer that has been written with a gradient cannot be copied.
    with torch.no_grad():
        lower(test_runner, steps)
