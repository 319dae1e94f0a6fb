"""Groups symbols as a person would: one function with its templates, overloads and clones."""

import re

# Compilers give these names to string literals, jump tables and constant pools.
ANONYMOUS = re.compile(r"\.L|\$|l?_?\.str|CSWTCH\.|\._|l?tmp\d|GCC_except_table|lCPI|__const\.")
CLONE = re.compile(
    r"( \[clone [^]]*\]|\[abi:\w+\]|\.(\d+|cold|part|isra|constprop|lto_priv|llvm))+"
)
OPERATOR = re.compile(r"operator(\(\)|<=>|<<=?|>>=?|<=?|>=?|->\*?| [\w\[\]]+)")
BRACKET = re.compile(r"([<>(){}])")
PREFIX = re.compile(r"(?:[\w -]+ (?:for|to) )?")  # "vtable for ", "virtual thunk to "
QUALIFIER = re.compile(r" (const|volatile|&&?)(?=::|$| )")
HIDDEN = "\0"


def group_of(name: str) -> str:
    """Takes a demangled name. The group is empty if a compiler made the symbol up."""
    if ANONYMOUS.match(name):
        return ""
    name = CLONE.sub("", name).replace("(anonymous namespace)::", "")
    # An operator's name holds brackets and spaces, so it is hidden from the steps below.
    operators = [found[0] for found in OPERATOR.finditer(name)]
    positions = iter(range(len(operators)))
    name = OPERATOR.sub(lambda _: f"{HIDDEN}{next(positions)}{HIDDEN}", name)
    outer, depth = [], 0
    for piece in BRACKET.split(name):
        if piece in ("<", "(", "{"):
            outer.append("" if depth else {"<": "<…>", "(": "", "{": "{"}[piece])
            depth += 1
        elif piece in (">", ")", "}"):
            depth = max(0, depth - 1)
        elif not depth:
            outer.append(piece)
    # A lambda is part of the function that it is written in.
    name = QUALIFIER.sub("", re.split(r"::(?:\{|'lambda|\$_)", "".join(outer))[0]).replace(
        " <", "<"
    )
    prefix = PREFIX.match(name)
    start = prefix[0] if prefix else ""
    name = start + name.rpartition(" ")[2]  # a template's name comes after its return type
    name = name.replace(f"{HIDDEN}<…>", HIDDEN)
    return re.sub(rf"{HIDDEN}(\d+){HIDDEN}", lambda found: operators[int(found[1])], name)
