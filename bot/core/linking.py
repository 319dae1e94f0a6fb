"""What an app must link to load its programs."""

import re
from collections.abc import Iterable

from bot.core.pte import Pte

# Every runtime has the primitive ops, so a selective build need not list them.
PRIM_OP = re.compile(r"executorch_prim::|aten::(sym_size|sym_numel|_local_scalar_dense)\b")
STOCK_NAMESPACES = ("aten", "dim_order_ops", "executorch_prim", "llama", "quantized_decomposed")


def kernels_to_link(programs: Iterable[Pte]) -> list[str]:
    kernels = {name for pte in programs for name in pte.kernel_calls or ()}
    return sorted(name for name in kernels if not PRIM_OP.match(name))


def backends_to_link(programs: Iterable[Pte]) -> list[str]:
    return sorted({name for pte in programs for name in pte.delegate_calls or ()})


def is_stock_kernel(name: str) -> bool:
    return name.partition("::")[0] in STOCK_NAMESPACES
