"""Small Runs for tests. Every keyword replaces the field of that name."""

from bot.core.compare.comparison import compare
from bot.core.pte import Pte
from bot.core.run import RUN_SCHEMA, Case, Environment, Flow, Run, Selection
from bot.core.settings import Settings
from bot.core.usage import Usage, with_users

BASE_COMMIT = "f888bdf" + "1" * 33
HEAD_COMMIT = "0733d17" + "2" * 33
ADD = "aten::add.Tensor"
ENVIRONMENT = Environment("3.11.9", "linux-x86_64", "2.14.1", "1.5.1", "abc1234" + "3" * 33, "env")


def pte(size=2048, **fields):
    defaults = {
        "digest": f"digest-{size}",
        "parts": {"program": min(size, 512), "delegate:XnnpackBackend": max(size - 512, 0)},
        "duplicate_bytes": 0,
        "planned_memory": 256,
        "kernel_calls": {},
        "delegate_calls": {"XnnpackBackend": 1},
    }
    return Pte(size=size, **defaults | fields)


def case(name="test_add", index=0, *, flow="xnnpack", size=2048, **fields):
    """A case that passes with its one op delegated."""
    defaults = {
        "test": f"operators/test_ops.py::{name}[{flow}]",
        "outcome": "passed",
        "fingerprint": f"{name}-{index}",
        "pte": pte(size),
        "delegated": {ADD: 1},
        "undelegated": {},
        "delegate_kernels": {"Add (ND)": 1},
        "snr_db": 120.0,
    }
    return Case(index=index, flow=flow, **defaults | fields)


def failed(name="test_add", index=0, **fields):
    """A case whose output is wrong."""
    defaults = {"outcome": "failed", "stage": "compare", "error": "Output 0 does not match"}
    return case(name, index, **defaults | {"ended_test": True} | fields)


def undelegated(name="test_add", index=0, *, op=ADD, size=2048, **fields):
    """A case that passes on one portable kernel."""
    program = pte(
        size,
        parts={"program": size},
        kernel_calls={op.split(".")[0] + ".out": 1},
        delegate_calls={},
    )
    defaults = {"pte": program, "delegated": {}, "undelegated": {op: 1}, "delegate_kernels": {}}
    return case(name, index, **defaults | fields)


def bare(name="test_add", index=0, **fields):
    """A case with an outcome and no facts, such as a crash or a declared skip."""
    facts = dict.fromkeys(["pte", "delegated", "undelegated", "delegate_kernels", "snr_db"])
    return case(name, index, **facts | {"fingerprint": "", "ended_test": True} | fields)


def run(*cases, commit=BASE_COMMIT, **fields):
    """A Run of the suite, with the flows that its cases name."""
    names = sorted(fields.get("flows") or {each.flow for each in cases} - {""} or ["xnnpack"])
    defaults = {
        "origin": "suite",
        "selection": Selection(flows=tuple(names), suites=("operators",)),
        "flows": {name: Flow(backend=name.split("_")[0]) for name in names},
        "tree": f"tree-{commit}",
        "seed": 0,
        "probe": "probe",
        "environment": ENVIRONMENT,
    }
    return Run(schema=RUN_SCHEMA, cases=cases, commit=commit, **defaults | fields)


def comparison(base, head, **settings):
    """Compares two Runs, or two lists of cases."""
    base = base if isinstance(base, Run) else run(*base)
    head = head if isinstance(head, Run) else run(*head, commit=HEAD_COMMIT)
    return compare(base, head, Settings(**settings))


def kinds(compared):
    return sorted(finding.kind for finding in compared.report.findings)


def gap_kinds(compared):
    return sorted(gap.kind for gap in compared.report.gaps)


def usage(ran):
    """`ran` gives the tests of each block."""
    tests = tuple(sorted({test for each in ran.values() for test in each}))
    bits = {block: [sum(1 << tests.index(test) for test in {*ran[block]})] for block in ran}
    return with_users(Usage(tests), bits, {})


def having_run(files):
    """One test ran these blocks of each file."""
    return usage({(path, name): [case().test] for path in files for name in files[path]})
