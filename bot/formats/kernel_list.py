"""The kernels that an app links, from a file in any form that selective build takes."""

import re

from bot.core.errors import InputError
from bot.formats.files import as_utf8

KERNEL = re.compile(r"[A-Za-z_]\w*::\w+(?:\.\w+)?")
# In a kernel library's YAML, an op of ATen's has no namespace.
ATEN_OP = re.compile(r"(?m)^\s*-\s*(?:op|func):\s*[\"']?(\w+(?:\.\w+)?)(?![\w:.])")
NOT_A_NAME = re.compile(r"(?m)#.*|kernel_name:.*")


def parse_kernel_list(content: bytes, name: str) -> tuple[str, ...]:
    text = NOT_A_NAME.sub("", as_utf8(content).decode(errors="replace"))
    kernels = {*KERNEL.findall(text), *(f"aten::{op}" for op in ATEN_OP.findall(text))}
    if text.strip() and not kernels:
        raise InputError(f"{name} names no kernel. List them as in aten::add.out.")
    return tuple(sorted(kernels))
