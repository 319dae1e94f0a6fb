"""Worse is never better, whatever else the PR changes."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from bot.core.pte import Method, Pte
from bot.core.run import Case, Failure
from tests.builders import comparison, run

OPS = ["aten::add", "aten::mm", "aten::relu", "aten::view_copy", "aten::erf", "aten::clone"]
PARTS = ["program", "weights", "padding", "delegate:Xnn"]
RANK = {"clean": 0, "changed": 0, "inconclusive": 1, "regressed": 2}
FAILURES = [Failure("compare", "mismatch", 0.5), Failure("run", "0x12"), Failure("crash", "killed")]


def counts(rng, names):
    return dict(Counter(rng.choices(names, k=rng.randint(0, 5))))


def amount(rng):
    return rng.choice([1, 100, 2000, 50_000, 10**9])


def method(rng):
    return Method(amount(rng), counts(rng, OPS), counts(rng, ["Xnn"]), amount(rng))


def program(parts, methods):
    return Pte(
        size=sum(parts.values()),
        parts=parts,
        planned_memory=sum(each.planned_memory for each in methods.values()),
        kernel_calls=dict(sum((Counter(m.kernel_calls) for m in methods.values()), Counter())),
        delegate_calls=dict(sum((Counter(m.delegate_calls) for m in methods.values()), Counter())),
        methods=methods,
    )


def any_case(rng, name, is_file):
    methods = {name: method(rng) for name in ["decode", "prefill"][: rng.randint(1, 2)]}
    pte = program({part: amount(rng) for part in PARTS}, methods)
    if is_file:
        return Case(f"{name}.pte", 0, "export", "lowered", pte=pte)
    case = Case(
        f"test_it.py::{name}",
        0,
        "xnnpack",
        "passed",
        fingerprint=rng.choice("aab"),
        pte=pte,
        delegated=counts(rng, OPS),
        undelegated=counts(rng, OPS),
        delegate_kernels={"Add": rng.randint(1, 20)},
        snr_db=rng.uniform(0, 140),
        precision=rng.choice(["float32", "float32", "float16", "int8"]),
    )
    if rng.random() < 0.3:
        reruns = tuple(rng.choices(["passed", "failed"], k=rng.randint(0, 2)))
        case = replace(failing(rng, case), reruns=reruns)
    return case


def mixture(rng, one, other):
    """Each fact from either, so that a head is like its base in some ways and not in others."""
    parts = {part: rng.choice([one, other]).pte.parts[part] for part in PARTS}
    pte = program(parts, rng.choice([one, other]).pte.methods)
    facts = ["fingerprint", "delegated", "undelegated", "delegate_kernels", "snr_db", "precision"]
    return replace(other, pte=pte, **{f: getattr(rng.choice([one, one, other]), f) for f in facts})


def with_method(rng, case, change):
    methods = dict(case.pte.methods)
    name = rng.choice(sorted(methods))
    methods[name] = change(methods[name])
    return replace(case, pte=program(case.pte.parts, methods))


def plus(counts, name, more=1):
    return dict(Counter(counts) + Counter({name: more}))


def larger(rng, case):
    # A file with other weights holds another model, so there they are more than a size.
    part = rng.choice([part for part in PARTS if case.fingerprint or part != "weights"])
    parts = plus(case.pte.parts, part, amount(rng))
    return replace(case, pte=program(parts, case.pte.methods))


def hungrier(rng, case):
    return with_method(
        rng, case, lambda m: replace(m, planned_memory=m.planned_memory + amount(rng))
    )


def more_calls(rng, case):
    more = rng.choice(OPS), rng.randint(1, 9)
    return with_method(rng, case, lambda m: replace(m, kernel_calls=plus(m.kernel_calls, *more)))


def more_partitions(rng, case):
    def split(method):
        calls = method.delegate_calls
        return replace(method, delegate_calls=plus(calls, "Xnn") if calls else calls)

    return with_method(rng, case, split)


def more_kernels_inside(rng, case):
    inside = case.delegate_kernels
    return replace(case, delegate_kernels=inside and plus(inside, "Copy", rng.randint(1, 9)))


def noisier(rng, case):
    return replace(case, snr_db=case.snr_db and case.snr_db - rng.uniform(0, 60))


def less_delegated(rng, case):
    if not case.delegated:
        return case
    op = rng.choice(sorted(case.delegated))
    return replace(
        case, delegated=plus(case.delegated, op, -1), undelegated=plus(case.undelegated, op)
    )


def less_lucky(rng, case):
    return replace(case, reruns=tuple("failed" for _ in case.reruns))


def failing(rng, case):
    if case.outcome != "passed":
        return case
    how = rng.choice(FAILURES)
    return replace(
        case, outcome="failed", stage=how.stage, error=how.error, max_error=how.max_error
    )


def failing_before_any_fact(rng, case):
    return Case(case.test, 0, case.flow, "failed", "lower", "IndexError", ended_test=True)


def without_a_method(rng, case):
    methods = {name: each for name, each in case.pte.methods.items() if name != "decode"}
    return replace(case, pte=program(case.pte.parts, methods)) if methods else case


FIGURES = [
    larger,
    hungrier,
    more_calls,
    more_partitions,
    more_kernels_inside,
    noisier,
    less_delegated,
]
# These take other facts away with them, so their own regression stands for those.
LOSSES = [less_lucky, failing, failing_before_any_fact, without_a_method]


def judged(base, head):
    report = comparison(run(base), run(head), budgets={"*": 10**9}).report
    return RANK[report.verdict], {f.kind for f in report.findings if f.severity == "regressed"}


@pytest.mark.parametrize("worsen", FIGURES + LOSSES)
def test_a_worse_head_never_looks_better(worsen):
    for seed in range(1500):
        rng = random.Random(seed)
        is_file = seed % 3 == 0
        base = any_case(rng, "a", is_file)
        head = mixture(rng, base, any_case(rng, "a", is_file))
        worse = worsen(rng, head)
        (rank, regressions), (worse_rank, worse_regressions) = (
            judged(base, head),
            judged(base, worse),
        )
        if worsen in LOSSES and base.outcome == "failed" and regressions == {"wrong_output"}:
            continue  # to go on failing is better than to pass with wrong outputs
        assert worse_rank >= rank, (seed, base, head, worse)
        if worsen in FIGURES:
            assert worse_regressions >= regressions, (seed, base, head, worse)


def test_a_run_against_itself_has_no_regression():
    for seed in range(500):
        rng = random.Random(seed)
        cases = run(*(any_case(rng, name, seed % 3 == 0) for name in "abc"))
        findings = comparison(cases, cases, budgets={"*": 10**6}).report.findings
        assert "regressed" not in {finding.severity for finding in findings}, (seed, cases)
