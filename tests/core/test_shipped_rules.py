"""The rules about shipped models, on small Runs."""

import random

import pytest
from msgspec.structs import replace

from bot.core.advice import advice_across, advice_on
from bot.core.pte import Method, Slot, Weight
from bot.core.run import Companion, Peaks, Pin, Replay, Sources, TopTokens
from bot.core.settings import AppRuntime, MetricRule
from bot.core.weights import by_dtype, by_layer, paired
from bot.github.acceptance import Acceptance, concerns
from bot.report.text.comment import render_comment
from tests.builders import case, comparison, gap_kinds, kinds, pte, run

MIB = 2**20
IMAGE, LOGITS = Slot("float32", (1, 3, 8, 8)), Slot("float32", (1, 10))
FEW = Slot("float32", (1, 4))
TOKENS = Slot("int64", (1, 128), is_dynamic=True, least=(1, 2))


def model(name="a.pte", size=MIB, inputs=(IMAGE,), outputs=(LOGITS,), program=(), **fields):
    method = Method(256, {}, {"XnnpackBackend": 1}, 512, tuple(inputs), tuple(outputs))
    facts = pte(size, **{"methods": {"forward": method}, "data_files": {}, **dict(program)})
    return case(flow="export", test=name, pte=facts, **fields)


def replayed(size=MIB, **fields):
    replay = Replay("forward", f"digest-{MIB}", **fields)
    return model(size=size, program={"digest": "other"}, replays=(replay,))


def severities(compared):
    return {each.kind: each.severity for each in compared.report.findings}


@pytest.mark.parametrize(
    ("before", "after", "severity"),
    [
        (IMAGE, replace(IMAGE, shape=(1, 3, 6, 6)), "regressed"),
        (IMAGE, replace(IMAGE, shape=(1, 3, 9, 9)), "regressed"),
        (IMAGE, replace(IMAGE, dtype="float16"), "regressed"),
        (IMAGE, replace(IMAGE, dim_order=(0, 2, 3, 1)), "regressed"),
        (IMAGE, replace(IMAGE, shape=(4, 3, 8, 8), is_dynamic=True, least=(1, 3, 8, 8)), "changed"),
        (
            IMAGE,
            replace(IMAGE, shape=(4, 4, 8, 8), is_dynamic=True, least=(1, 4, 8, 8)),
            "regressed",
        ),
        (TOKENS, replace(TOKENS, shape=(1, 32)), "regressed"),
        (TOKENS, replace(TOKENS, shape=(1, 512)), "changed"),
        (TOKENS, replace(TOKENS, least=(1, 8)), "changed"),
        (TOKENS, Slot("int64", (1, 128)), "regressed"),
        (TOKENS, replace(TOKENS, shape=(4, 128), least=(1, 128)), "regressed"),
        (TOKENS, replace(TOKENS, least=None, name="renamed"), None),
        (Slot("int", value="3"), Slot("int", value="4"), "regressed"),
    ],
)
def test_an_input(before, after, severity):
    compared = comparison([model(inputs=[before])], [model(inputs=[after])])
    assert severities(compared).get("signature_changed") == severity


@pytest.mark.parametrize(
    ("outputs", "severity"),
    [
        ([], "regressed"),
        ([LOGITS, LOGITS], "changed"),
        ([replace(LOGITS, dtype="float16")], "regressed"),
        ([replace(LOGITS, shape=(1, 11))], "changed"),
    ],
)
def test_outputs(outputs, severity):
    assert severities(comparison([model()], [model(outputs=outputs)])) == {
        "signature_changed": severity
    }


def test_outputs_that_swap_places():
    compared = comparison([model(outputs=[LOGITS, FEW])], [model(outputs=[FEW, LOGITS])])
    assert severities(compared) == {"signature_changed": "regressed"}


def test_a_test_that_the_pr_edits_may_take_other_inputs():
    old, new = model().pte, model(inputs=[TOKENS]).pte
    for fingerprint, severity in (("edited", "changed"), ("test_add-0", "regressed")):
        compared = comparison([case(pte=old)], [case(pte=new, fingerprint=fingerprint)])
        assert severities(compared) == {"signature_changed": severity}


def test_a_refusal_that_the_files_do_not_show_is_a_breaking_change():
    compared = comparison([model()], [replayed(refusal="on the smallest inputs: 0x12")])
    assert severities(compared) == {"signature_changed": "regressed"}


@pytest.mark.parametrize(
    ("decibels", "same_weights", "severity"),
    [
        (15, True, "regressed"),
        (15, None, "regressed"),
        (15, False, "changed"),
        (35, True, "changed"),
        (95, True, None),
    ],
)
def test_the_distance_of_outputs(decibels, same_weights, severity):
    compared = comparison([model()], [replayed(distance_db=decibels, same_weights=same_weights)])
    assert severities(compared).get("output_changed") == severity


def test_replays_hold_for_one_base_and_their_absence_is_said():
    head = replayed(distance_db=3, same_weights=True)
    compared = comparison([model(program={"digest": "a third"})], [head])
    assert (kinds(compared), list(compared.report.caveats)) == ([], ["replay"])
    assert "No Regressions" in render_comment(compared)


@pytest.mark.parametrize(
    ("before", "after", "noise", "found"),
    [
        (10, 15, 5, ["slower"]),
        (15, 10, 5, ["faster"]),
        (10, 11.5, 1, []),
        (10, 13, 30, []),
        (0.01, 0.03, 1, []),
    ],
)
def test_time(before, after, noise, found):
    head = replayed(base_ms=before, head_ms=after, noise_percent=noise)
    assert kinds(comparison([model()], [head])) == found


def test_an_accepted_slowdown_stays_accepted_on_another_machine_until_it_doubles():
    def concerns_at(before, after):
        return concerns(comparison([model()], [replayed(base_ms=before, head_ms=after)]), "")

    accepted = Acceptance("someone", "", concerns_at(10, 15))
    assert accepted.covers(concerns_at(40, 63))
    assert not accepted.covers(concerns_at(10, 31))


def test_a_larger_bound_excuses_only_the_arithmetic_that_it_explains():
    base = model(inputs=[TOKENS], macs={"forward": 1000})
    for macs, severity in ((3900, "changed"), (4400, "regressed")):
        head = model(inputs=[replace(TOKENS, shape=(1, 256))], macs={"forward": macs})
        assert severities(comparison([base], [head]))["compute_grew"] == severity


def test_a_trifle_stays_out_of_the_heading():
    head = replayed(size=MIB + 128)
    comment = render_comment(comparison([model()], [head]))
    assert comment.splitlines()[0].endswith(": No Failures")
    assert "| 1.00 MiB (+128 B) |" in comment


def test_every_figure_is_true_of_one_model():
    def split(name, partitions):
        return model(name, program={"methods": None, "delegate_calls": {"X": partitions}})

    base, head = [split("a.pte", 1), split("b.pte", 1)], [split("a.pte", 6), split("b.pte", 30)]
    comment = render_comment(comparison([*base, case(size=1000)], [*head, case(size=3000)]))
    assert "1 → 6" in comment and "1 → 30" in comment and "36" not in comment
    assert "PTE size    1,000 B   2.9 KiB" in comment and "Shipped    2.00 MiB  2.00 MiB" in comment


def test_budgets_for_memory_and_for_the_bundle():
    shared = {"data_files": {"w.ptd": MIB}}
    base = [model("a.pte", 2 * MIB, program=shared)]
    head = [*base, model("b.pte", 2 * MIB, program=shared | {"planned_memory": 2048})]
    limits = {"memory_budgets": {"*.pte": "1 KiB"}}
    assert comparison(base, head).report.bundle.head_bytes == 3 * MIB
    assert kinds(comparison(base, head, bundle_budget="3 MiB")) == ["added"]
    compared = comparison(base, head, bundle_budget="2.5 MiB", **limits)
    assert kinds(compared) == ["added", "over_budget", "over_memory_budget"]
    assert "The bundle: all that ships takes 3.00 MiB" in render_comment(compared)
    assert kinds(comparison(head, head, bundle_budget="2.5 MiB", **limits)) == []


def test_what_the_app_does_not_link():
    calls = {"aten::add.out": 1, "executorch_prim::et_view.default": 1, "aten::sym_size.int": 1}
    base, head = model(), model(program={"kernel_calls": calls, "digest": "other"})

    def lacking(before, after, **runtime):
        found = comparison([before], [after], runtime=AppRuntime(**runtime)).report.findings
        return [op for each in found if each.kind == "will_not_load" for op in each.ops]

    assert lacking(base, head, kernels=()) == ["aten::add.out"]
    assert lacking(base, head, kernels=("aten::add.out",)) == []
    assert lacking(base, head, backends=("CoreMLBackend",)) == ["XnnpackBackend"]
    assert lacking(base, head, backends=("xnnpack",)) == []
    assert AppRuntime(kernels="./ops.txt").kernels == "ops.txt"
    assert lacking(head, head, kernels=()) == []
    assert lacking(base, replace(head, release_refusal="no"), executorch="1.0.0")
    unchecked = comparison([base], [base], runtime=AppRuntime("1.0.0")).report.caveats
    assert "Not checked against executorch `1.0.0`" in unchecked["loading"]


def test_advice_on_a_float_embedding_and_on_padding():
    table = Weight(4 * 1000 * 64, "float32", (1000, 64), "embed", "aten::embedding", "a")
    matrix = Weight(2**16, "int8", (256, 256), "fc", "XNNPACK FullyConnected", "b")
    program = pte(400_000, tensors=(table, matrix), parts={"padding": 70_000})
    savings = {each.kind: each.saves for each in advice_on(program)}
    assert savings == {"float_embedding": 3 * 64_000 - 4000, "padding": 70_000}
    assert advice_on(pte(400_000, tensors=(table, replace(matrix, dtype="float32")))) == []


@pytest.mark.parametrize("seed", range(20))
def test_pairs_and_totals_lose_no_byte(seed):
    draw = random.Random(seed).choice

    def weights():
        names = draw([["", "a.0.w", "a.0.b", "c"], [""]])
        return [
            Weight(
                draw([4, 8]), draw(["", "int8"]), draw([None, (4,)]), draw(names), "", draw("xyz")
            )
            for _ in range(draw(range(9)))
        ]

    old, new = weights(), weights()
    pairs, total = paired(old, new), sum(each.size for each in new)
    for side, given in enumerate((old, new)):
        assert sorted(id(pair[side]) for pair in pairs if pair[side]) == sorted(map(id, given))
    assert sum(by_dtype(new).values()) == sum(by_layer(new).values()) == total


def test_an_acceptance_of_a_signature_covers_no_difference_that_the_comment_left_out():
    def changed(last):
        inputs = [*[replace(FEW, dtype="float16")] * 5, last]
        return comparison([model(inputs=[FEW] * 6)], [model(inputs=inputs)])

    accepted = Acceptance("a", "", concerns(changed(TOKENS), "patch"))
    assert "2 more" in render_comment(changed(TOKENS))
    assert not accepted.covers(concerns(changed(LOGITS), "patch"))


def test_two_runs_that_are_given_the_other_way_round_keep_their_outputs_and_times():
    quicker = replayed(distance_db=4.0, same_weights=True, base_ms=30, head_ms=10)
    assert set(kinds(comparison([quicker], [model()]))) == {"output_changed", "slower"}


def with_data(backend, own_bytes, data, outcome="lowered", tensors=()):
    calls = {backend: 1}
    program = {"data_files": data, "delegate_calls": calls, "tensors": tensors}
    program["methods"] = {"forward": Method(256, {}, calls, 512, (IMAGE,), (LOGITS,))}
    return model(size=own_bytes + sum(data.values()), program=program, outcome=outcome)


@pytest.mark.parametrize(
    ("backend", "own_bytes", "outcome", "severity"),
    [
        ("CudaBackend", 4096, "lowered", "regressed"),
        ("CudaBackend", 4200, "lowered", "regressed"),
        ("CudaBackend", 4096 + MIB // 8, "lowered", "changed"),
        ("CudaBackend", 4096, "passed", "changed"),
        ("XnnpackBackend", 4096, "lowered", "changed"),
    ],
)
def test_a_data_file_may_go_only_if_the_program_is_shown_to_do_without(
    backend, own_bytes, outcome, severity
):
    base = with_data(backend, 4096, {"blob.ptd": MIB}, outcome)
    compared = comparison([base], [with_data(backend, own_bytes, {}, outcome)])
    assert severities(compared)["signature_changed"] == severity
    assert ("no longer needs" in render_comment(compared)) == (severity == "changed")


def test_a_data_file_that_still_ships_beside_a_second_program_is_not_lost():
    base, head = (with_data("CudaBackend", 4096, data) for data in ({"blob.ptd": MIB}, {}))
    compared = comparison([base], [head, model("blob.ptd", outcome="lowered"), model("b.pte")])
    assert compared.report.verdict == "changed"


def test_a_data_file_that_loses_tensors_under_the_same_program():
    both = Weight(MIB, digest="a"), Weight(MIB, digest="b")
    base = with_data("CudaBackend", 4096, {"blob.ptd": 2 * MIB}, tensors=both)
    head = with_data("CudaBackend", 4096, {"blob.ptd": MIB}, tensors=both[:1])
    assert comparison([base], [head]).report.verdict == "regressed"


@pytest.mark.parametrize(
    ("precisions", "decibels", "differing", "severity"),
    [
        (("float32", "float32"), 32, 1, "regressed"),
        (("float32", "float32"), 32, 0, "changed"),
        (("float32", "float32"), 65, 1, "changed"),
        (("float32", "int8"), 18, 7, "changed"),
        (("float32", "int8"), 8, 0, "regressed"),
        (("float32", "int4"), 22, 22, "regressed"),
        (("int4", "int4"), 25, 4, "changed"),
        (("int4", "int4"), 25, 15, "regressed"),
    ],
)
def test_a_decoder_is_judged_by_its_top_tokens(precisions, decibels, differing, severity):
    tokens = TopTokens("", 64, differing, 3)
    head = replayed(distance_db=decibels, same_weights=True, top_tokens=tokens)
    compared = comparison(
        [model(precision=precisions[0])], [replace(head, precision=precisions[1])]
    )
    assert severities(compared) == {"output_changed": severity}


def test_each_method_that_moved_is_named():
    head = replayed(distance_db=2)
    encoder = replace(head.replays[0], method="encoder", distance_db=8.2)
    head = replace(head, replays=(encoder, *head.replays))
    assert "; `encoder` is 8.2 dB away. " in render_comment(comparison([model()], [head]))


def test_accuracy_against_a_quantized_model_is_no_gain():
    base = model(precision="int8", reference="source", snr_db=30)
    assert kinds(comparison([base], [replace(base, reference="exported", snr_db=140)])) == []
    worse = comparison([base], [replace(base, snr_db=15)])
    assert "to 15.0 dB (against the float model)" in render_comment(worse)


@pytest.mark.parametrize(
    ("before", "after", "noise", "found"),
    [
        (37, 133, 1, ["over_peak_memory_budget", "peak_memory_grew"]),
        (133, 37, 1, []),
        (3, 4, 0, []),
        (400, 420, 8, []),
    ],
)
def test_peak_memory_must_grow_past_its_noise(before, after, noise, found):
    head = replayed(phase="load", peaks=Peaks(before * MIB, after * MIB, noise))
    sides = [model(peak_memory=before * MIB)], [replace(head, peak_memory=after * MIB)]
    assert kinds(comparison(*sides, peak_memory_budgets={"a.pte": "100 MiB"})) == found


def test_a_slower_load_counts_once_a_user_could_notice_it():
    def loading(before, after):
        return comparison([model()], [replayed(phase="load", base_ms=before, head_ms=after)])

    assert kinds(loading(2, 6)) == []
    assert "90 → 300 ms to load" in render_comment(loading(90, 300))


@pytest.mark.parametrize(
    ("name", "before", "after", "severity"),
    [
        ("get_bos_id", "1", "0", "regressed"),
        ("use_kv_cache", "True", "False", "regressed"),
        ("get_max_context_len", "128", "64", "regressed"),
        ("get_max_context_len", "128", "1024", "changed"),
        ("get_n_layers", "30", "20", "changed"),
    ],
)
def test_constant_methods(name, before, after, severity):
    def declaring(value):
        methods = {name: Method(0, inputs=(), outputs=(Slot("int", value=value),))}
        return [model(program={"methods": model().pte.methods | methods})]

    compared = comparison(declaring(before), declaring(after))
    assert severities(compared) == {"signature_changed": severity}


def with_tokenizer(tokens, rows=1000, outputs=(LOGITS,)):
    table = (Weight(4, "float32", (rows, 8), user="aten::embedding"),) if rows else ()
    companions = {"tokenizer.json": Companion(9, f"{tokens}", tokens, "v")} if tokens else {}
    return run(model(outputs=outputs, program={"tensors": table}), companions=companions)


@pytest.mark.parametrize(
    ("base", "head", "found"),
    [
        ((1000,), (990,), ["companion_changed"]),
        ((1000,), (700,), ["tokenizer_mismatch"]),
        ((1000,), (1000, 500), ["tokenizer_mismatch"]),
        ((0,), (2000,), ["tokenizer_mismatch"]),
        ((700,), (700,), []),
        ((10, 0), (500, 0), ["tokenizer_mismatch"]),
        ((400, 0), (500, 0), ["companion_changed"]),
    ],
)
def test_a_tokenizer_must_fit_its_model(base, head, found):
    assert kinds(comparison(with_tokenizer(*base), with_tokenizer(*head))) == found


def test_a_lost_tokenizer_is_a_gap_and_an_older_run_claims_nothing():
    assert gap_kinds(comparison(with_tokenizer(1000), with_tokenizer(0))) == ["file_missing"]
    older = comparison(replace(with_tokenizer(1000), companions=None), with_tokenizer(1000))
    assert (kinds(older), older.report.bundle.head_bytes) == ([], MIB)


def test_a_backend_that_the_app_must_newly_link_is_named():
    gpu = model("b.pte", program={"delegate_calls": {"VulkanBackend": 1}})
    comment = render_comment(comparison([model()], [model(), gpu]))
    assert "The app must newly link `VulkanBackend`: for `b.pte`" in comment


def test_weights_in_a_shared_data_file_are_not_repeated():
    own = pte(2 * MIB, tensors=(Weight(MIB, digest="a"),))
    assert advice_across({"a.pte": own, "b.pte": own, "c.pte": own}).saves == 2 * MIB
    shared = replace(own, data_files={"w.ptd": MIB})
    assert advice_across({"a.pte": shared, "b.pte": shared}) is None


def test_the_files_that_repeat_the_most_are_named_first():
    small, large = (pte(n * MIB, tensors=(Weight(n * MIB, digest="a"),)) for n in (1, 9))
    programs = dict.fromkeys("abcd", small) | dict.fromkeys("yz", large)
    assert advice_across(programs).words.startswith("`y`, `z`, `a` and 3 more")


def test_a_metric_may_move_by_its_tolerance_and_an_acceptance_covers_what_was_shown():
    def scored(wer):
        sides = run(model(), metrics={"wer": 0.1}), run(model(), metrics={"wer": wer})
        rules = {"wer": MetricRule("lower", 0.01)}
        return comparison(*sides, export="x", evaluate="y", metrics=rules)

    assert kinds(scored(0.11)) == []
    accepted = Acceptance("a", "", concerns(scored(0.12), ""))
    assert accepted.covers(concerns(scored(0.12), ""))
    assert not accepted.covers(concerns(scored(0.3), ""))


def test_the_versions_of_a_moved_pin_are_named():
    def having(version):
        pin = Pin("requirements.txt", "transformers", f"transformers=={version}", version, met=True)
        return run(model(), sources=Sources(pins=(pin,)))

    notes = comparison(having("5.0"), having("5.1")).report.notes
    assert "The sides differ in `transformers`: `5.0` → `5.1`." in notes
