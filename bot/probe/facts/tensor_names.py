"""Finds which of the model's tensors each stored weight came from. A file keeps few names."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import torch

from ..observed.collector import Collector, Observed
from ..observed.graphs import op_name
from ..observed.hooks import listening
from ..player.weight_samples import digest_of_tensor
from ..protocol import Fields

NAMED_DATA = "executorch.exir._serialize._named_data_store:NamedDataStore.add_named_data"
# The names that quantizing, fusing and folding give to what they make.
MADE_UP = re.compile(r"^_|_frozen_param|lifted_tensor|_fused|weight_bias$|_tensor_constant")
PASSES_IT_ON = re.compile(r"quantize|permute|view|clone|squeeze|expand|to_copy|dim_order|::t_copy")
# By op: what its arguments are.
ROLES = {
    "embedding": ("weight", "weight scales", "weight zero points"),
    "addmm": ("bias", "", "weight"),
    "conv|linear|mm|norm|prelu": ("", "weight", "bias"),
}
QUANTIZING_ROLES = ("", " scales", " zero points")


class TensorNames(Collector):
    fact = "tensors"

    def __init__(self, seen: Observed) -> None:
        super().__init__(seen)
        self._names: dict[str, str] = {}
        self._storing: list[tuple[Any, Any]] = []  # a node that a backend is storing, and by what

    def while_lowering(self) -> contextlib.AbstractContextManager[None]:
        hooks = self.seen.config.weight_hooks
        return listening((hooks, self._on_node), ([NAMED_DATA], self._on_key))

    @contextlib.contextmanager
    def _on_node(self, owner: Any, /, *arguments: Any, **keywords: Any) -> Iterator[None]:
        self._storing.append((next(iter((*arguments, *keywords.values())), None), owner))
        try:
            yield
        finally:
            self._storing.pop()

    def _on_key(self, store: Any, key: str, *arguments: Any, **keywords: Any) -> None:
        with contextlib.suppress(Exception):  # the weight is then listed by the op that reads it
            node, owner = self._storing[-1]
            program = next(each for each in vars(owner).values() if hasattr(each, "state_dict"))
            suffix = " scales" if key.startswith("scale_") else ""
            self._names.setdefault(f"key:{key}", _name(node, _targets(program)) + suffix)

    def at_end(self) -> Fields:
        if self.seen.program is None:
            return {}
        for method in sorted(self.seen.program.methods):
            program = self.seen.program.exported_program(method)
            targets, values = _targets(program), {**program.state_dict, **program.constants}
            for node in program.graph.find_nodes(op="placeholder"):
                value = values.get(target := targets.get(node.name, ""))
                if isinstance(value, torch.Tensor) and value.numel() > 1 and node.users:
                    name = _name(node, targets)
                    self._names.setdefault(digest_of_tensor(value), name)
                    self._names.setdefault(f"key:{target}", name)  # as a .ptd file would hold it
        return {"tensor_names": self._names}


def _targets(program: Any) -> dict[str, str]:
    return {spec.arg.name: spec.target or "" for spec in program.graph_signature.input_specs}


def _name(node: Any, targets: dict[str, str]) -> str:
    """Its name in the model or, if lowering made it, the module that reads it and its role."""
    source = node
    while source.all_input_nodes:
        source = source.all_input_nodes[0]
    target = targets.get(source.name, "")
    if target and not MADE_UP.search(target):
        return target
    suffix, user = "", next(iter(node.users), None)
    while user and user.users and PASSES_IT_ON.search(op_name(user).replace("quantized_", "")):
        suffix += _role(node, user, QUANTIZING_ROLES) if "quantize" in op_name(user) else ""
        node, user = user, next(iter(user.users))
    modules = user and user.meta.get("nn_module_stack")
    if not (user and modules):
        return target
    path = re.sub(r"^L\['self'\]\.?", "", next(reversed(modules.values()))[0])
    op = op_name(user).partition(".")[0].rpartition("::")[2]
    roles = next((roles for pattern, roles in ROLES.items() if re.search(pattern, op)), ())
    return f"{path}.{_role(node, user, roles) or f'({op})'}{suffix}".lstrip(".")


def _role(node: Any, user: Any, roles: tuple[str, ...]) -> str:
    return next((role for role, each in zip(roles, user.args, strict=False) if each is node), "")
