"""One method of a program: its signature, calls, memory and constants."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from bot.core.pte import Method, Slot, Weight
from bot.formats.pte.flatbuffer import DamageError, Node, dtype_name, item
from bot.formats.pte.layout import Span
from bot.formats.pte.schemas import SCALAR_TYPES


def width_of(dtype: str) -> int:
    """A dtype's name gives its bits. A bool, and several values that are packed, take one byte."""
    return max(1, int(bits[0]) // 8) if (bits := re.search(r"\d+", dtype)) else int(bool(dtype))


def tensor_of(table: Node) -> Weight:
    """The tensor's size is 0 if its type is unknown."""
    dtype, shape = dtype_name(SCALAR_TYPES, table.number("scalar_type")), table.shape("sizes")
    return Weight(math.prod(shape) * width_of(dtype), dtype, shape)


class PlanReader:
    def __init__(self, plan: Node, delegates: Sequence[tuple[str, Span]]) -> None:
        self._plan = plan
        self.name = plan.text("name")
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
        for index, value in enumerate(self._plan.children("values", "EValue")):
            kind, tensor = value.union("val")
            if kind != "Tensor":
                continue
            extra = tensor.child("extra_tensor_info", "ExtraTensorInfo")
            place = tensor.child("allocation_info", "AllocationDetails")
            if tensor.number("shape_dynamism"):
                self._is_dynamic = True
            elif place:
                offset = place.number("memory_offset_low") + (
                    place.number("memory_offset_high") << 32
                )
                self._static.append((place.number("memory_id"), offset, tensor_of(tensor).size))
            if extra and extra.number("location"):
                yield index, (extra.text("fully_qualified_name"), tensor_of(tensor))
            elif (buffer := tensor.number("data_buffer_idx")) and not place:
                yield index, (buffer, tensor_of(tensor))

    def _read_calls(
        self, delegates: Sequence[tuple[str, Span]], constants: Mapping[int, object]
    ) -> dict[int, str]:
        """Counts the calls, and returns the first reader of each constant."""
        operators = self._plan.children("operators", "Operator")
        kernels = [(each.text("name"), each.text("overload")) for each in operators]
        users: dict[int, str] = {}
        for chain in self._plan.children("chains", "Chain"):
            for instruction in chain.children("instructions", "Instruction"):
                kind, call = instruction.union("instr_args")
                if kind == "KernelCall":
                    user, overload = item(kernels, call.number("op_index"))
                    self._kernel_calls[f"{user}.{overload}" if overload else user] += 1
                elif kind == "DelegateCall":
                    self._delegate_calls.append(item(delegates, call.number("delegate_index")))
                    user = self._delegate_calls[-1][0]
                for index in constants.keys() & call.numbers("args") if kind else ():
                    users.setdefault(index, user)
        return users

    def method(self, blob_bytes: Mapping[Span, int]) -> Method:
        sizes = self._plan.numbers("non_const_buffer_sizes")[1:]  # Buffer 0 is reserved.
        if min(sizes, default=0) < 0 or sum(sizes) > 2**44:
            raise DamageError("its planned memory is impossible")
        # An output's value is only what tracing saw, unless the method computes nothing.
        is_constant = not (self._kernel_calls or self._delegate_calls)
        return Method(
            planned_memory=sum(sizes),
            kernel_calls=dict(self._kernel_calls),
            delegate_calls=dict(Counter(backend for backend, _ in self._delegate_calls)),
            delegate_bytes=sum(map(blob_bytes.__getitem__, {b for _, b in self._delegate_calls})),
            inputs=self._slots("inputs", with_values=True),
            outputs=self._slots("outputs", with_values=is_constant),
            dynamic_memory=max(0, sum(sizes) - _covered(self._static)) if self._is_dynamic else 0,
        )

    def _slots(self, field: str, with_values: bool) -> tuple[Slot, ...]:
        slots = map(_slot, self._plan.children("values", "EValue", self._plan.numbers(field)))
        return tuple(slot if with_values else replace(slot, value="") for slot in slots)


def _slot(value: Node) -> Slot:
    kind, table = value.union("val")
    match kind:
        case "Tensor":
            tensor, order = tensor_of(table), table.numbers("dim_order")[:255]
            shape = tensor.shape or ()
            # Where a dimension of size 1 goes makes no difference to the bytes.
            moved = [each for each in order if item(shape, each) > 1]
            is_dynamic = bool(table.number("shape_dynamism"))
            return Slot(tensor.dtype, shape, is_dynamic, () if moved == sorted(moved) else order)
        case "Int":
            return Slot("int", value=str(table.number("int_val")))
        case "Bool":
            return Slot("bool", value=str(bool(table.number("bool_val"))))
        case "Double":
            return Slot("float", value=f"{table.number('double_val'):g}")
        case "String":  # A user's text stays out of the Run.
            digest = hashlib.sha256(table.text("string_val").encode()).hexdigest()
            return Slot("str", value=f"#{digest[:6]}")
        case "Null":
            return Slot("none")
    return Slot("list")


def _covered(ranges: list[tuple[int, int, int]]) -> int:
    """The bytes that lie in any of the ranges."""
    covered, ends = 0, Counter[int]()
    for buffer, offset, size in sorted(ranges):
        covered += max(0, offset + size - max(offset, ends[buffer]))
        ends[buffer] = max(ends[buffer], offset + size)
    return covered
