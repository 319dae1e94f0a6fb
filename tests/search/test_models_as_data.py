"""A model is data, which is validated before it is printed."""

import ast
import json
from pathlib import Path

import pytest

from bot.search.shrinking import shrunk
from bot.suites.generated.model import Model, OpCall, Tensor, decoded, encoded, tidied
from bot.suites.generated.source import in_brief, source_of
from tests.search.models import LINEAR_THEN_NORM, TEXT


def test_a_model_survives_being_stored_and_reads_like_python():
    stored = (Path(__file__).parents[1] / "stored/model-1.json").read_text()
    assert decoded(TEXT) == decoded(stored) == LINEAR_THEN_NORM
    assert in_brief(LINEAR_THEN_NORM).splitlines() == [
        "x = torch.randn([2, 4, 6])",
        "self.layer = nn.Linear(6, 4)",
        "self.layer2 = nn.BatchNorm1d(4, affine=False)",
        "y = self.layer(x)",
        "y2 = self.layer2(y)",
        "return y2",
    ]
    assert ast.parse(source_of(LINEAR_THEN_NORM))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"torch.nn.Linear"', '"os.system"'),
        ('"torch.nn.Linear"', '"torch.nn.Linear(print(1))"'),
        ("[6,4]", '["\\"+print(1)+\\""]'),
        ("[6,4]", '["a\\n```"]'),
        ("[6,4]", '[{"slice":["print(1)",1,1]}]'),
        ("[6,4]", '["$later"]'),
        ('"affine"', '"a=print(1),b"'),
        ("[2,4,6]", '["print(1)"]'),
        ('"float32"', '"float32;print(1)"'),
        ('"y2"', '"y2\\n@someone"'),
        ("[1,{", "[2,{"),
        (TEXT, "[" * 5000),
        (TEXT, "null"),
    ],
    ids=lambda text: text[:30],
)
def test_what_could_print_as_other_code_is_refused(old, new):
    assert old in TEXT
    with pytest.raises(ValueError, match="no generated model"):
        decoded(TEXT.replace(old, new))


def test_models_that_differ_only_in_names_and_dead_code_are_equal():
    values = json.loads(
        TEXT.replace("layer2", "norm").replace('"x"', '"image"').replace("$x", "$image")
    )
    other = decoded(json.dumps(values)).with_values({"unused": OpCall("torch.abs", ["$y"], {})})
    assert encoded(tidied(other)) == TEXT


def test_shrinking_keeps_only_what_the_failure_needs():
    odd = Tensor((3, 5), "float16", (0.1, 3), layout="transposed", held="transient")
    result = Tensor((3, 5), "float16")
    model = Model(
        {
            "x": Tensor((3, 5), "float16", dynamic=(0,)),
            "w": odd,
            "y": OpCall("torch.sigmoid", ["$x"], {}, result=result),
            "y2": OpCall("torch.add", ["$y", "$w"], {"alpha": 2}, result=result),
            "y3": OpCall("torch.relu", ["$y2"], {}, result=result),
        },
        ("y3", "y"),
    )

    def fails(each):
        return "torch.add" in each.ops and any(
            t.layout == "transposed" for t in each.tensors.values()
        )

    small = shrunk(model, lambda models: next(filter(fails, models), None), lambda: True)
    assert small.ops == ["torch.add"] and not small.calls["y"].kwargs
    plain = Tensor((5,))
    assert [t._replace(shape=(5,)) for t in small.tensors.values()] == [
        plain,
        plain._replace(layout="transposed"),
    ]
