import pytest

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


def test_a_gain_excuses_growth_but_never_cancels_a_loss():
    assert severities(undelegated(), case(size=9000))["size_grew"] == "changed"
    swapped = severities(
        case(undelegated={"relu": 1}), case(size=9000, delegated={"relu": 1}, undelegated={ADD: 1})
    )
    assert swapped["size_grew"] == swapped["delegation_lost"] == "regressed"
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
    assert severities(case(), head) == {"delegation_lost": "regressed", "kernels_linked": "changed"}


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
    assert list(report.caveats) == [fact]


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
