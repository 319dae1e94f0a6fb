"""A variation hides its own errors, so only a run in real torch shows that it works."""

import pytest

from bot.search.ops import Ops, OpSamples
from bot.suites.generated.model import Layer, Model, OpCall, Tensor, encoded, uses
from bot.suites.generated.recipes import VARIATIONS, Recipe, made
from bot.suites.generated.source import in_brief

pytestmark = pytest.mark.suite

TENSORS = {"x": Tensor((2, 4, 6, 6)), "x2": Tensor((2, 4, 6, 6))}
POOL = OpCall("torch.nn.functional.avg_pool2d", ["$y", [2, 2], 1], {"ceil_mode": True})
MODEL = Model({**TENSORS, "y": OpCall("torch.mul", ["$x", "$x2"], {}), "y2": POOL}, ("y2",))
PARTNER = Model({"x": Tensor((3,)), "y": OpCall("torch.tanh", ["$x"], {})}, ("y",))
TESTED_APART = "word", "held input", "named_argument"


def varied(name, model=MODEL, words=(), seeds=6, names=()):
    from bot.suites.generated.eager import settled, signatures_of

    recipe = Recipe("", encoded(model), [name], [encoded(PARTNER)], words=words, names=names)
    recipes = (recipe._replace(seed=seed) for seed in range(seeds))
    return filter(None, (made(each, settled, signatures_of) for each in recipes))


def test_every_variation_gives_another_valid_model():
    unfit = [name for name in VARIATIONS if name not in TESTED_APART and not any(varied(name))]
    assert unfit == ["rank 1", "size added_one"]  # A pool takes no fifth dimension.
    assert all(any(varied(name, PARTNER)) for name in unfit)


@pytest.mark.parametrize("arguments", [[], ["none"]])
def test_a_layer_gets_the_modes_that_only_its_function_has_samples_of(arguments):
    def one_call(op, kwargs, **layers):
        return Model({"x": Tensor((3,)), **layers, "y": OpCall(op, ["$x"], kwargs)}, ("y",))

    layer = one_call("$layer", {}, layer=Layer("torch.nn.GELU", arguments, {}))
    function = one_call("torch.nn.functional.gelu", {"approximate": "tanh"})
    other = one_call("torch.div", {"other": 2, "rounding_mode": "floor"})
    catalogue = {m.ops[0]: OpSamples((encoded(m),), ()) for m in (layer, function, other)}
    words = Ops(catalogue, []).words_for(layer)
    assert {text for _, text in words} == {"tanh", *arguments}
    models = [in_brief(each) for each in varied("word", layer, words)]
    assert len(models) == 6 and all('"tanh")' in each for each in models)


def test_a_weight_becomes_an_input_or_the_result_of_another_op():
    tensors = {"x": Tensor((2, 3)), "w": Tensor((4, 3), held="parameter")}
    linear = Model({**tensors, "y": OpCall("torch.nn.functional.linear", ["$x", "$w"], {})}, ("y",))
    assert {len(model.inputs) for model in varied("held input", linear)} == {2}
    for name, line in (("fed", "y = torch.tanh(self.w)"), ("no_op", "y = self.w")):
        assert any(line in in_brief(model) for model in varied(name, linear, seeds=40))


@pytest.mark.parametrize("name", ["chained", "twinned"])
def test_a_call_comes_twice_or_thrice(name):
    assert {len(model.calls) for model in varied(name, PARTNER, seeds=12)} == {2, 3}


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("ceil_mode", "ceil_mode=False"),
        ("2", "], 2,"),
        ("count_include_pad", "count_include_pad=False"),
    ],
)
def test_an_argument_that_the_diff_names_or_counts_to_is_changed(name, changed):
    models = [*varied("named_argument", names=["node", name], seeds=12)]
    assert any(changed in in_brief(model) for model in models)
    assert all(model.calls["y2"].args[:2] == POOL.args[:2] for model in models)


def test_a_swap_keeps_what_lies_around_the_call():
    ops = {tuple(model.ops) for model in varied("swapped")}
    assert ops == {("torch.mul", "torch.tanh"), ("torch.tanh", POOL.op)}


def test_a_dynamic_size_becomes_an_argument_or_a_factor():
    view = OpCall("torch.reshape", ["$x", [5, -1]], {})
    models = varied("dynamic own_size", Model({"x": Tensor((5, 1)), "y": view}, ("y",)))
    assert any("y = x.size(0)\ny2 = torch.reshape(x, [y, -1])" in in_brief(m) for m in models)
    assert any("torch.sym_sqrt" in model.ops for model in varied("dynamic own_size", PARTNER))


def test_named_results_are_returned_as_a_plain_tuple():
    from bot.suites.generated.eager import built, settled

    model = Model({"x": Tensor((2, 3)), "y": OpCall("torch.max", ["$x", 1], {})}, ("y",))
    module = built(settled(model))
    results = module.model(*module.inputs)
    assert (type(results), len(results)) == (tuple, 2)


def test_a_conversion_lies_between_a_value_and_its_users():
    for model in varied("converted"):
        [step] = (name for name, call in model.calls.items() if "memory_format" in call.kwargs)
        [source] = uses(model.calls[step])
        assert [name for name, call in model.calls.items() if source in uses(call)] == [step]
        assert source not in model.outputs
