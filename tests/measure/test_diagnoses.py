"""One real run in which everything fails, each time with a secret in reach."""

import textwrap

import msgspec
import pytest

from bot.core.compare.outcomes.failures import failure_words
from bot.core.run import Selection
from bot.core.settings import Settings
from bot.measure.session import Session
from bot.measure.side.workspace import Tuning
from bot.system.host import Host
from bot.tasks.demo import EDITS, Edit
from tests.scratch import Scratch, short

pytestmark = pytest.mark.suite

TOKEN = "Zq8kW3vN5xT7bR2mY6cJ4hL9"
FLOW = """
    import torch
    from executorch.backends.test.suite.flow import TestFlow
    from executorch.backends.xnnpack.test.tester import Tester

    class Ours(Tester):
        def to_edge_transform_and_lower(self, *arguments, **keywords):
            if hasattr(self.original_module, "unknown"):
                {}["x"]  # lowering
            return super().to_edge_transform_and_lower(*arguments, **keywords)

        def serialize(self):
            super().serialize()
            stage, spoil = self.stages[self.cur], getattr(self.original_module, "spoil", None)
            if spoil:
                run = stage.run_artifact
                stage.run_artifact = lambda inputs: [spoil(run(inputs)[0])]
            return self

    OURS = TestFlow("ours", backend="xnnpack", tester_factory=Ours)
"""
TESTS = """
    import ctypes, os, time
    import pytest, torch

    TOKEN = os.environ["HF_TOKEN"]
    SPOIL = {
        "value": lambda y: y + 5,
        "shape": lambda y: y.T,
        "dtype": lambda y: y.half(),
        "nan": lambda y: y * torch.nan,
    }

    def lower(runner, **attributes):
        model = torch.nn.ReLU()
        vars(model).update(attributes)
        runner.lower_and_run_model(model, (torch.ones(2, 3),))

    def test_lowering(test_runner):
        print("about to use", TOKEN)
        lower(test_runner, unknown=True)

    def test_value(test_runner): lower(test_runner, spoil=SPOIL["value"])  # value
    def test_shape(test_runner): lower(test_runner, spoil=SPOIL["shape"])  # shape
    def test_dtype(test_runner): lower(test_runner, spoil=SPOIL["dtype"])  # dtype
    def test_nan(test_runner): lower(test_runner, spoil=SPOIL["nan"])  # nan

    class Branchy(torch.nn.Module):
        def forward(self, x):
            return -x if x.sum() > 0 else x  # export

    def test_export(test_runner):
        test_runner.lower_and_run_model(Branchy(), (torch.ones(2),))

    class Sum(torch.nn.Module):
        def forward(self, x):
            return torch.cumsum(x, 0)

    def test_kernel(test_runner):
        inputs = (torch.ones(2, 3, 4, 5).to(memory_format=torch.channels_last),)
        test_runner.lower_and_run_model(Sum(), inputs, generate_random_test_inputs=False)  # kernel

    def test_own_code(test_runner):
        raise ValueError("x" * 580 + TOKEN)  # own

    def test_assertion(test_runner):
        assert "Bearer " + TOKEN + TOKEN == "x"

    def test_crash(test_runner):
        ctypes.string_at(0)  # crash

    @pytest.mark.parametrize("key", [TOKEN, os.environ["OTHER_TOKEN"]])
    def test_parameter(test_runner, key):
        pytest.skip(key)
"""
FILES = {
    "our_flow.py": FLOW,
    "checks/test_it.py": TESTS,
    "checks/test_import.py": "import helper",
    "helper.py": "import absent_module  # import",
    "export.py": "import os\nraise KeyError(os.environ['HF_TOKEN'])  # script",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("diagnoses")


@pytest.fixture(scope="module")
def run(home):
    app = Scratch.application(home, FILES)
    settings = msgspec.convert({"flow": {"ours": {"define": "our_flow:OURS"}}}, Settings)
    selection = Selection(("ours",), ("checks",), export="set -x; python export.py $HF_TOKEN")
    environ = {**app.environ, "HF_TOKEN": TOKEN, "OTHER_TOKEN": TOKEN[::-1]}
    host = Host(app.root, home / "cache", environ, logs=home / "logs")
    return Session(selection, settings, host, Tuning(jobs=1)).measure_one("main")


@pytest.fixture
def cases(run):
    return {short(case.id).removesuffix("#0"): case for case in run.cases}


def line_marked(mark):
    (line,) = (
        f"{file}:{number}"
        for file, text in FILES.items()
        for number, line in enumerate(textwrap.dedent(text).splitlines(), 1)
        if line.endswith(f"# {mark}")
    )
    return line


@pytest.mark.parametrize(
    ("name", "mark", "words"),
    [
        ("test_lowering", "lowering", "lowering failed: `KeyError: 'x'`"),
        ("test_export", "export", "export failed"),
        ("test_own_code", "own", "ValueError"),
        ("test_crash", "crash", "SIGSEGV"),
        ("checks/test_import.py", "import", "absent_module"),
        ("export command", "script", "failed: `KeyError: '***'`"),
        ("test_kernel", "kernel", "aten::cumsum.out"),
        ("test_value", "value", "max error 5, with `aten::relu` delegated"),
        ("test_shape", "shape", "has shape [3, 2], and should have [2, 3]"),
        ("test_dtype", "dtype", "has dtype Half, and should have Float"),
        ("test_nan", "nan", "holds NaN"),
    ],
)
def test_a_failure_names_its_line_and_cause(cases, name, mark, words):
    assert failure_words(cases[name]).endswith(f", at `{line_marked(mark)}`")
    assert words in failure_words(cases[name])
    assert line_marked(mark).partition(":")[0] in cases[name].diagnosis.traceback


def test_the_runtime_names_the_check_that_failed(cases):
    assert "Check failed" in cases["test_kernel"].diagnosis.runtime_message


@pytest.mark.parametrize("name", ["test_shape", "test_dtype", "test_nan"])
def test_an_output_of_the_wrong_kind_has_no_distance(cases, name):
    assert (cases[name].stage, cases[name].max_error) == ("compare", None)


def test_a_case_keeps_its_own_output_and_precision(cases):
    assert cases["test_lowering"].diagnosis.output.startswith("about to use ***")
    assert "about to use" not in cases["test_value"].diagnosis.output
    assert cases["test_value"].precision == "float32"


def test_the_logs_are_kept(run, home):
    (suite,), (export,) = (home.glob(f"logs/*-{step}.log") for step in ("suite", "export"))
    for words in ("about to use ***", "KeyError: 'x'", "Segmentation fault", "absent_module"):
        assert words in suite.read_text()
    assert "+ python export.py ***" in export.read_text()


def test_no_part_of_a_secret_is_kept(run, home):
    kept = msgspec.json.encode(run).decode()
    kept += "".join(log.read_text() for log in home.glob("logs/*"))
    for secret in (TOKEN, TOKEN[::-1]):
        assert secret[:6] not in kept
        assert secret[-6:] not in kept
    assert sum("test_parameter" in test for test in {case.test for case in run.cases}) == 2


def test_in_executorchs_repository_the_package_is_own_code(executorch):
    visitor = "backends/xnnpack/operators/op_sigmoid.py"
    raises = Edit("raises", visitor, r"(    \) -> None:\n)", r"\1        {}['x']\n")
    head = executorch.commit(edits=[raises, EDITS["abs"]])
    line = (executorch.root / visitor).read_text().splitlines().index("        {}['x']") + 1
    tests = "test_sigmoid_f32_single_dim or test_abs_dtype"
    cases = executorch.drpte("measure", head, "-k", tests, "--jobs", "1").cases("head")
    assert cases["test_sigmoid_f32_single_dim#0"].diagnosis.location == f"{visitor}:{line}"
    assert "`aten::abs` delegated, at `backends/test/suite/operators/test_abs.py:" in failure_words(
        cases["test_abs_dtype#0"]
    )
