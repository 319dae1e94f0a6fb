import pytest

from bot.core.pte import Method
from bot.github.labels import report_labels
from bot.report.text.comment import render_comment
from tests.builders import ADD, case, comparison, failed, pte, run, undelegated


def found(base, head):
    return {each.kind: each for each in comparison([base], [head]).report.findings}


def severities(base, head):
    return {kind: each.severity for kind, each in found(base, head).items()}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (2048, 2049, {"size_grew": "changed"}),
        (2048, 3072, {"size_grew": "changed"}),
        (2048, 3073, {"size_grew": "regressed"}),
        (10**6, 1_010_000, {"size_grew": "changed"}),
        (10**6, 1_010_001, {"size_grew": "regressed"}),
        (10**6, 2048, {"size_shrank": "changed"}),
    ],
)
def test_growth_regresses_past_both_thresholds(before, after, expected):
    assert severities(case(size=before), case(size=after)) == expected


def test_a_gain_excuses_only_the_growth_that_it_explains():
    def grown(**parts):
        base = undelegated(pte=pte(102_048, parts={"program": 2048, "weights": 100_000}))
        parts = base.pte.parts | parts
        return severities(base, case(pte=pte(sum(parts.values()), parts=parts)))["size_grew"]

    assert grown(**{"delegate:XnnpackBackend": 7000}) == "changed"
    assert grown(**{"delegate:CoreMLBackend": 10**9}) == "regressed"
    assert grown(weights=104_000) == "regressed"
    assert grown(weights=2_900_000_000) == "regressed"


def test_a_gain_hides_no_memory_and_no_lost_fusion():
    base = case(undelegated={"view": 1})
    gain = {"delegated": {ADD: 1, "view": 1}}
    assert (
        severities(base, case(pte=pte(planned_memory=10**6), **gain))["memory_grew"] == "regressed"
    )
    assert severities(base, case(delegate_kernels={"A": 3}, **gain))["kernels_grew"] == "changed"
    assert severities(base, case(delegate_kernels={"A": 30}, **gain))["kernels_grew"] == "regressed"


def test_a_gain_never_cancels_a_loss():
    swapped = severities(
        case(undelegated={"relu": 1}), case(delegated={"relu": 1}, undelegated={ADD: 1})
    )
    assert swapped["delegation_lost"] == "regressed"
    both = comparison([case(), case("b", size=90_000)], [case(size=9000), case("b")])
    assert both.report.verdict == "regressed"


def test_a_size_finding_names_the_part_even_on_a_failing_case():
    before = pte(1100, parts={"program": 100, "weights": 1000})
    after = pte(2100, parts={"program": 100, "weights": 2000}, duplicate_bytes=1000)
    grew = found(case(pte=before), failed(pte=after))["size_grew"]
    assert (grew.parts, grew.duplicate_bytes) == ({"weights": 1000}, 1000)


def test_lost_fusion():
    unfused = {"Add (ND)": 1, "BatchNorm": 1}
    grew = found(case(), case(delegate_kernels=unfused))["kernels_grew"]
    assert (grew.severity, grew.base_value, grew.head_value) == ("regressed", 1, 2)
    assert grew.ops == {"BatchNorm": 1}
    other_model = case(delegate_kernels=unfused, fingerprint="new")
    assert severities(case(), other_model) == {"kernels_grew": "changed"}
    assert severities(case(delegate_kernels=unfused), case()) == {"kernels_shrank": "changed"}


def test_a_split_graph():
    split = case(pte=pte(delegate_calls={"XnnpackBackend": 2}))
    assert severities(case(), split) == {"partitions_grew": "changed", "kernels_grew": "regressed"}
    assert "partitions_shrank" in found(split, case())


def test_lost_delegation_raises_no_second_alarm():
    head = undelegated(pte=pte(planned_memory=10**6, kernel_calls={"a": 5}, delegate_calls={}))
    compared = comparison([case()], [head])
    assert found(case(), head)["memory_grew"].severity == "regressed"
    assert render_comment(compared).partition("\n")[0].endswith(": 1 Op Lost Delegation")
    assert report_labels(compared.report) == ("drpte: delegation-lost",)


def test_a_regressed_pr_is_never_labelled_as_only_improved():
    head = case(size=2000, delegate_kernels={"Add (ND)": 2})
    labels = report_labels(comparison([case()], [head]).report)
    assert labels == ("drpte: improved", "drpte: other-regression")


def test_planned_memory():
    hungry = case(pte=pte(planned_memory=10**6))
    assert severities(case(), hungry) == {"memory_grew": "regressed"}
    assert severities(hungry, case()) == {"memory_shrank": "changed"}


@pytest.mark.parametrize(
    ("name", "before", "after", "expected"),
    [
        ("test_a", 200.0, 110.0, {}),
        ("test_a", 140.0, 60.0, {"accuracy_lost": "regressed"}),
        ("test_a_float16", 200.0, 60.0, {}),
        ("test_a", 40.0, 36.0, {}),
        ("test_a", 40.0, 35.0, {"accuracy_lost": "regressed"}),
        ("test_a", 20.0, 40.0, {"accuracy_gained": "changed"}),
    ],
)
def test_accuracy(name, before, after, expected):
    assert severities(case(name, snr_db=before), case(name, snr_db=after)) == expected


@pytest.mark.parametrize(
    ("fields", "fact"),
    [
        ({"delegate_kernels": None}, "kernels"),
        ({"delegate_kernels": {}}, "kernels"),
        ({"snr_db": None}, "accuracy"),
        ({"pte": pte(planned_memory=None, kernel_calls=None, delegate_calls=None)}, "parts"),
    ],
)
def test_a_missing_fact_is_not_zero(fields, fact):
    report = comparison([case()], [case(**fields)]).report
    assert report.findings == ()
    assert [gap.kind for gap in report.gaps] == [f"{fact}_missing"]
    regained = comparison([case(**fields)], [case()]).report
    assert (regained.verdict, list(regained.caveats)) == ("clean", [fact])


QUANTIZED = {ADD: 1, "quantized_decomposed::quantize_per_tensor": 2}
MORE_QUANTIZED = {ADD: 1, "quantized_decomposed::quantize_per_tensor": 8}


@pytest.mark.parametrize(
    ("before", "after", "severity"),
    [
        ({"snr_db": 129}, {"snr_db": 65, "precision": "float16"}, "changed"),
        ({"snr_db": 129}, {"snr_db": 12, "precision": "float16"}, "regressed"),
        ({"snr_db": 129}, {"snr_db": 40, "delegated": QUANTIZED}, "changed"),
        ({"snr_db": 129}, {"snr_db": 8, "delegated": QUANTIZED}, "regressed"),
        ({"snr_db": 45, "precision": "int8"}, {"snr_db": 35, "precision": "int8"}, "regressed"),
        (
            {"snr_db": 45, "delegated": QUANTIZED},
            {"snr_db": 38, "delegated": MORE_QUANTIZED},
            "changed",
        ),
        (
            {"snr_db": 45, "delegated": QUANTIZED},
            {"snr_db": 20, "delegated": MORE_QUANTIZED},
            "regressed",
        ),
        ({"snr_db": 129}, {"snr_db": 40, "outcome": "failed", "reruns": ("passed",)}, "regressed"),
    ],
)
def test_a_coarser_precision_explains_a_fall_unless_it_is_poor(before, after, severity):
    assert severities(case(**before), case(**after))["accuracy_lost"] == severity


def files(**programs):
    facts = dict.fromkeys(["delegated", "undelegated", "delegate_kernels", "snr_db"])
    cases = [
        case(test=f"{name}.pte", flow="export", outcome="lowered", fingerprint="", pte=it, **facts)
        for name, it in programs.items()
    ]
    return run(*cases, origin="files", commit="", label="out")


def test_files_show_delegation_by_their_calls():
    whole = files(model=pte())
    portable = files(model=pte(parts={"program": 2048}, kernel_calls={"a": 1}, delegate_calls={}))
    lost = comparison(whole, portable).report
    assert (lost.verdict, lost.findings[0].kind) == ("regressed", "delegation_lost")
    assert comparison(portable, whole).report.findings[0].kind == "delegation_gained"
    assert comparison(whole, whole).report.verdict == "clean"


def test_a_file_of_weights_needs_no_calls():
    weights = files(data=pte(planned_memory=None, kernel_calls=None, delegate_calls=None))
    assert comparison(weights, weights).report.verdict == "clean"
    assert comparison(files(data=pte()), weights).report.verdict == "inconclusive"


def test_a_shipped_file_that_vanishes_is_not_good_news():
    report = comparison(files(a=pte(), b=pte()), files(a=pte())).report
    assert (report.verdict, report.findings[0].kind) == ("inconclusive", "removed")


def program(blob, weights, kernels="", partitions=1):
    parts = {"delegate:XnnpackBackend": blob, "weights": weights}
    calls = {"XnnpackBackend": partitions}
    kernel_calls = dict.fromkeys(kernels.split(), 1)
    return files(
        model=pte(blob + weights, parts=parts, kernel_calls=kernel_calls, delegate_calls=calls)
    )


@pytest.mark.parametrize(
    ("head", "lost"),
    [
        (program(2400, 49_996, "erf mul", partitions=2), [{"mul": 1}]),
        (program(2400, 50_000, "mul"), [{"mul": 1}]),
        (program(2400, 50_000, "erf"), []),
        (program(2400, 30_000, "erf mul"), []),
    ],
    ids=["splits the delegate", "as another op enters", "blob alone", "another model"],
)
def test_an_op_in_a_file_can_fall_back_while_the_delegate_grows(head, lost):
    report = comparison(program(2000, 50_000, "erf"), head).report
    assert [each.ops for each in report.findings if each.kind == "delegation_lost"] == lost
    assert report.verdict == ("regressed" if lost else "changed")


def test_a_larger_model_in_a_file_is_not_excused_as_a_gain():
    base = program(2000, 50_000, "erf")
    assert comparison(base, program(9000, 50_000)).report.verdict == "changed"
    assert comparison(base, program(9000, 500_000)).report.verdict == "regressed"


def test_a_deeper_model_in_a_file_loses_only_the_kernels_that_are_new_to_it():
    def lost(head):
        findings = comparison(program(2000, 50_000, "norm"), head).report.findings
        return [each.ops for each in findings if each.kind == "delegation_lost"]

    assert lost(program(4000, 90_000, "norm exp", partitions=18)) == [{"exp": 1}]
    assert lost(program(4000, 90_000, "norm", partitions=2)) == []


WHOLE = Method(256, {}, {"XnnpackBackend": 1}, 1000)
PORTABLE = Method(256, {"aten::mm.out": 1}, {}, 0)


def methods(**by_name):
    return files(model=pte(methods=by_name))


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ({"decode": WHOLE}, {("signature_changed", "regressed", "prefill")}),
        (
            {"decode": WHOLE, "prefill": PORTABLE, "reset": PORTABLE},
            {("signature_changed", "changed", "reset")},
        ),
        (
            {"decode": PORTABLE, "prefill": WHOLE},
            {
                ("delegation_lost", "regressed", "decode"),
                ("delegation_gained", "changed", "prefill"),
            },
        ),
        (
            {"decode": Method(256, {}, {"VulkanBackend": 1}, 900), "prefill": PORTABLE},
            {("signature_changed", "regressed", "decode")},
        ),
        (
            {"decode": Method(9000, {}, {"XnnpackBackend": 1}, 1000), "prefill": PORTABLE},
            {("memory_grew", "regressed", "decode")},
        ),
    ],
    ids=["gone", "new", "one loses as another gains", "another backend", "memory"],
)
def test_a_program_is_compared_method_by_method(head, expected):
    compared = comparison(methods(decode=WHOLE, prefill=PORTABLE), methods(**head))
    assert {(f.kind, f.severity, *f.methods) for f in compared.report.findings} == expected
    assert all(f"`{method}`" in render_comment(compared) for *_, method in expected)


def test_a_renamed_file_is_paired_and_keeps_its_budget():
    base, head = files(suggest=pte(4000), a=pte()), files(suggest_v2=pte(4500), a=pte())
    compared = comparison(base, head, budgets={"suggest.pte": 4096})
    assert [(f.kind, f.case) for f in compared.report.findings] == [
        (kind, "suggest_v2.pte#0") for kind in ("renamed", "size_grew", "over_budget")
    ]
    assert (compared.report.gaps, compared.report.notes[1:]) == ((), ())


def test_files_with_nothing_in_common_are_not_paired():
    report = comparison(files(llm=pte(10**6), a=pte()), files(vad=pte(900), a=pte())).report
    assert [gap.kind for gap in report.gaps] == ["file_missing"]
    assert comparison(files(llm=pte(), a=pte()), files(vad=pte(), a=pte())).report.gaps == ()


def test_an_added_file_shows_its_size_and_counts_in_the_total():
    compared = comparison(files(a=pte()), files(a=pte(), b=pte(2**20)))
    assert compared.report.head.pte_bytes == 2048 + 2**20
    assert "`b.pte` added: 1.00 MiB" in render_comment(compared)


def with_norms(blob, weights, norms):
    parts = {"delegate:XnnpackBackend": blob, "weights": weights}
    calls = {"kernel_calls": {"norm": norms}, "delegate_calls": {"XnnpackBackend": norms + 1}}
    return files(model=pte(blob + weights, parts=parts, **calls))


@pytest.mark.parametrize(
    ("shallow", "deep"),
    [((9000, 3_000_000, 1), (9500, 3_004_000, 2)), ((900_000, 0, 1), (904_000, 0, 2))],
    ids=["under 1% more weights", "weights inside the blob"],
)
def test_one_layer_more_or_less_in_a_file_moves_no_delegation(shallow, deep):
    for base, head in ((shallow, deep), (deep, shallow)):
        report = comparison(with_norms(*base), with_norms(*head)).report
        assert report.verdict == "changed"
        assert not [each for each in report.findings if each.kind.startswith("delegation")]


def test_steps_appended_to_a_file_are_not_more_work_for_the_same_model():
    compared = comparison(program(2000, 50_000), program(2000, 50_000, "erf argmax"))
    assert compared.report.verdict == "changed"


def test_an_output_of_nan_is_named():
    assert "NaN" in render_comment(comparison([case()], [case(snr_db=-200.0)]))


def test_each_missing_kernel_has_its_own_line():
    def lacking(name):
        return undelegated(name, outcome="no_kernel", error=f"no portable kernel for {name}")

    text = render_comment(
        comparison(map(undelegated, ["sort", "erf"]), map(lacking, ["sort", "erf"]))
    )
    assert "kernel for sort" in text and "kernel for erf" in text


POOR = {"snr_db": 1.9}
IN_CORE_ML = pte(delegate_calls={"CoreMLBackend": 1})


@pytest.mark.parametrize(
    ("before", "after", "severity"),
    [
        (None, POOR, "regressed"),
        (None, {"snr_db": 72}, None),
        (None, {"snr_db": 25, "precision": "int8"}, None),
        (None, {"snr_db": 25, "precision": "float16"}, "regressed"),
        (None, {"snr_db": 40, "pte": IN_CORE_ML}, None),
        (None, {"snr_db": 1.9, "pte": IN_CORE_ML}, "regressed"),
        (None, {"snr_db": 1.9, "steady_snr_db": 200}, None),
        (case("test_old_name", fingerprint="test_add-0", snr_db=3), POOR, None),
        (case("test_old_name", fingerprint="test_add-0"), POOR, "regressed"),
        (case(**POOR), POOR, None),
        (case(snr_db=15, precision="int8"), {"snr_db": 15}, "regressed"),
        (undelegated(outcome="no_kernel", snr_db=None), POOR, "regressed"),
        (case(outcome="disabled", snr_db=None, pte=None), POOR, "regressed"),
        (failed(stage="run", snr_db=None), POOR, "regressed"),
        (failed(**POOR), POOR, "changed"),
        (case(outcome="unmeasured", snr_db=None, pte=None), POOR, "changed"),
    ],
)
def test_a_case_that_passes_with_poor_accuracy_has_a_wrong_output(before, after, severity):
    other = case("test_other")
    compared = comparison([other, *filter(None, [before])], [other, case(**after)])
    findings = {each.kind: each.severity for each in compared.report.findings}
    assert (findings.get("wrong_output"), "fixed" in findings) == (severity, False)
    heading = render_comment(compared).partition("Wrong Output")[0]
    assert not severity or {"regressed": "❌", "changed": "⚠️"}[severity] in heading


def test_a_test_that_the_pr_makes_random_is_no_regression():
    random = case(fingerprint="other", snr_db=3, steady_snr_db=200)
    assert severities(case(), random) == {"accuracy_lost": "changed"}
