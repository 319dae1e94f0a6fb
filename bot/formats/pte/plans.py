"""One method of a program: its signature, calls, memory and constants. See schema/program.fbs."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum

from msgspec.structs import replace

from bot.core.pte import Method, Slot, Weight
from bot.formats.pte.flatbuffer import BYTE, DOUBLE, INT64, DamageError, Node, item
from bot.formats.pte.layout import Span

# Each scalar type's name and bytes.
DTYPES = {
    0: ("uint8", 1), 1: ("int8", 1), 2: ("int16", 2), 3: ("int32", 4), 4: ("int64", 8),
    5: ("float16", 2), 6: ("float32", 4), 7: ("float64", 8), 8: ("complex32", 4),
    9: ("complex64", 8), 10: ("complex128", 16), 11: ("bool", 1), 12: ("qint8", 1),
    13: ("quint8", 1), 14: ("qint32", 4), 15: ("bfloat16", 2), 16: ("quint4x2", 1),
    17: ("quint2x4", 1), 22: ("bits16", 2), 23: ("float8_e5m2", 1), 24: ("float8_e4m3fn", 1),
    25: ("float8_e5m2fnuz", 1), 26: ("float8_e4m3fnuz", 1), 27: ("uint16", 2), 28: ("uint32", 4),
    29: ("uint64", 8),
}  # fmt: skip
KERNEL_CALL, DELEGATE_CALL = 1, 2


class ExecutionPlan(IntEnum):
    NAME = 0
    VALUES = 2
    INPUTS = 3
    OUTPUTS = 4
    CHAINS = 5
    OPERATORS = 6
    DELEGATES = 7
    BUFFER_SIZES = 8


class Value(IntEnum):
    NONE = 1
    INT = 2
    BOOL = 3
    FLOAT = 4
    TENSOR = 5
    STR = 6


class Tensor(IntEnum):
    TYPE = 0
    SIZES = 2
    DIM_ORDER = 3
    BUFFER = 5
    ALLOCATION = 6
    DYNAMISM = 8
    EXTRA = 9


def tensor_of(table: Node, sizes: int = Tensor.SIZES) -> Weight:
    """Its size is 0 if its type is unknown."""
    dtype, width = DTYPES.get(table.number(Tensor.TYPE, BYTE), ("", 0))
    shape = table.shape(sizes)
    return Weight(math.prod(shape) * width, dtype, shape)


class PlanReader:
    def __init__(self, plan: Node, delegates: Sequence[tuple[str, Span]]) -> None:
        self._plan = plan
        self.name = plan.text(ExecutionPlan.NAME)
        self._static: list[tuple[int, int, int]] = []  # each one's buffer, offset and size
        self._is_dynamic = False
        self._kernel_calls: Counter[str] = Counter()
        self._delegate_calls: list[tuple[str, Span]] = []
        found = dict(self._read_values())
        users = self._read_calls(delegates, found)
        # By their index among the constants or, if they are in a .ptd file, by their key.
        self.constants: dict[int | str, Weight] = {}
        for index, (place, weight) in found.items():
            self.constants.setdefault(place, replace(weight, user=users.get(index, "")))

    def _read_values(self) -> Iterator[tuple[int, tuple[int | str, Weight]]]:
        for index, value in enumerate(self._plan.children(ExecutionPlan.VALUES)):
            if value.number(0, BYTE) != Value.TENSOR:
                continue
            tensor = value.required(1)
            extra, allocation = tensor.child(Tensor.EXTRA), tensor.child(Tensor.ALLOCATION)
            if tensor.number(Tensor.DYNAMISM, BYTE):
                self._is_dynamic = True
            elif allocation:
                offset = allocation.number(1) + (allocation.number(2) << 32)
                self._static.append((allocation.number(0), offset, tensor_of(tensor).size))
            if extra and extra.number(2, BYTE):
                yield index, (extra.text(1), tensor_of(tensor))
            elif (buffer := tensor.number(Tensor.BUFFER)) and not allocation:
                yield index, (buffer, tensor_of(tensor))

    def _read_calls(
        self, delegates: Sequence[tuple[str, Span]], constants: Mapping[int, object]
    ) -> dict[int, str]:
        """Counts the calls, and returns the first reader of each constant."""
        kernels = [
            (operator.text(0), operator.text(1))
            for operator in self._plan.children(ExecutionPlan.OPERATORS)
        ]
        users: dict[int, str] = {}
        for chain in self._plan.children(ExecutionPlan.CHAINS):
            for instruction in chain.children(2):
                if (kind := instruction.number(0, BYTE)) not in (KERNEL_CALL, DELEGATE_CALL):
                    continue
                call = instruction.required(1)
                if kind == KERNEL_CALL:
                    user, overload = item(kernels, call.number(0))
                    self._kernel_calls[f"{user}.{overload}" if overload else user] += 1
                else:
                    self._delegate_calls.append(item(delegates, call.number(0)))
                    user = self._delegate_calls[-1][0]
                for index in constants.keys() & call.numbers(1, "I"):
                    users.setdefault(index, user)
        return users

    def method(self, blob_bytes: Mapping[Span, int]) -> Method:
        sizes = self._plan.numbers(ExecutionPlan.BUFFER_SIZES, "q")[1:]  # the first is reserved
        if min(sizes, default=0) < 0 or sum(sizes) > 2**44:
            raise DamageError("its planned memory is impossible")
        # An output's value is only what tracing saw, unless the method computes nothing.
        is_constant = not (self._kernel_calls or self._delegate_calls)
        return Method(
            planned_memory=sum(sizes),
            kernel_calls=dict(self._kernel_calls),
            delegate_calls=dict(Counter(backend for backend, _ in self._delegate_calls)),
            delegate_bytes=sum(map(blob_bytes.__getitem__, {b for _, b in self._delegate_calls})),
            inputs=self._slots(ExecutionPlan.INPUTS, with_values=True),
            outputs=self._slots(ExecutionPlan.OUTPUTS, with_values=is_constant),
            dynamic_memory=max(0, sum(sizes) - _covered(self._static)) if self._is_dynamic else 0,
        )

    def _slots(self, field: int, with_values: bool) -> tuple[Slot, ...]:
        indices = self._plan.numbers(field, "I")
        slots = (_slot(self._plan.child_at(ExecutionPlan.VALUES, index)) for index in indices)
        return tuple(slot if with_values else replace(slot, value="") for slot in slots)


def _slot(value: Node) -> Slot:
    match value.number(0, BYTE):
        case Value.TENSOR:
            table = value.required(1)
            tensor, order = tensor_of(table), table.numbers(Tensor.DIM_ORDER, "B")[:255]
            shape = tensor.shape or ()
            # Where a dimension of size 1 goes makes no difference to the bytes.
            moved = [each for each in order if item(shape, each) > 1]
            is_dynamic = bool(table.number(Tensor.DYNAMISM, BYTE))
            return Slot(tensor.dtype, shape, is_dynamic, () if moved == sorted(moved) else order)
        case Value.INT:
            return Slot("int", value=str(value.required(1).number(0, INT64)))
        case Value.BOOL:
            return Slot("bool", value=str(bool(value.required(1).number(0, BYTE))))
        case Value.FLOAT:
            return Slot("float", value=f"{value.required(1).number(0, DOUBLE):g}")
        case Value.STR:  # a user's text stays out of the Run
            digest = hashlib.sha256(value.required(1).text(0).encode()).hexdigest()
            return Slot("str", value=f"#{digest[:6]}")
        case Value.NONE:
            return Slot("none")
    return Slot("list")


def _covered(ranges: list[tuple[int, int, int]]) -> int:
    """The bytes that lie in any of the ranges."""
    covered, ends = 0, Counter[int]()
    for buffer, offset, size in sorted(ranges):
        covered += max(0, offset + size - max(offset, ends[buffer]))
        ends[buffer] = max(ends[buffer], offset + size)
    return covered
