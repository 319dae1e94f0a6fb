"""Ties a kernel's source file to the cases that call it, by its name."""

import re

from bot.core.run import Case

KERNEL_FILE = re.compile(r"(?:.*/)?kernels/\w+/cpu/op_(\w+)\.cpp")


def op_of_file(path: str) -> str | None:
    return found[1].strip("_") if (found := KERNEL_FILE.fullmatch(path)) else None


def ops_called(case: Case) -> set[str]:
    kernels = (case.pte and case.pte.kernel_calls) or ()
    return {name.partition(".")[0].rpartition("::")[2].strip("_") for name in kernels}
