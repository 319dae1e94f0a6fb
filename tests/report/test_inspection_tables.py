import io

from rich.console import Console

from bot.core.pte import Weight
from bot.core.report import INSPECTION_SCHEMA, Inspection
from bot.report.text.inspection import print_inspections
from tests.builders import pte

LONG = "encoder.layers.11.self_attention.query_key_value.parametrizations.weight.original"


def test_a_long_name_stays_whole_and_its_figures_stay_in_their_columns():
    tensors = (Weight(4096, "float32", (32, 32), LONG), Weight(128, "float32", (32,), "bias"))
    inspection = Inspection(
        schema=INSPECTION_SCHEMA, files={"model.pte": 8192}, pte=pte(8192, tensors=tensors)
    )
    console = Console(file=io.StringIO(), width=60)
    print_inspections([inspection], console, shows_all=False)
    lines = console.file.getvalue().splitlines()
    figures, short = lines[lines.index(LONG) + 1 :][:2]
    assert figures.endswith("4,096")
    assert figures.index("float32") == short.index("float32")
    assert len(figures) == len(short) <= 60
