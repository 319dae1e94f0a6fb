"""A run of only the affected tests gives what a fresh run gives."""

import pytest

from bot.measure.reuse.impact import plan_reuse
from bot.measure.reuse.likely_tests import likely_tests
from bot.tasks.demo import EDITS
from tests.builders import case, run
from tests.scratch import Scratch

pytestmark = pytest.mark.suite

LIBRARY = """
    import functools
    import torch

    def plain_width():
        return 4

    def traced_scale():
        return 2

    def kept_width():
        return 4

    @functools.cache
    def decorated_width():
        return 4

    def evicted_width():
        return 4

    @functools.lru_cache(1)
    def last_width(key):
        return evicted_width()

    class Layer(torch.nn.Conv1d):
        pass

    def imported_width():
        return 4

    def unused():
        return 4

    class Holder:
        width = None

        def get(self):
            self.width = self.width or kept_width()
            return self.width

    HOLDER, WIDTH = Holder(), imported_width()

    class Traced(torch.nn.Module):
        def forward(self, x):
            return x.repeat(traced_scale(), 1) if torch.compiler.is_compiling() else x.repeat(2, 1)
"""
TESTS = """
    import pathlib, pytest, torch, library, twice, zoo

    exec(pathlib.Path(twice.__file__).read_text(), COPY := {})
    assert COPY["width"]() and library.Holder.__doc__ is None

    def lower(test_runner, width):
        test_runner.lower_and_run_model(torch.nn.Linear(4, width), (torch.ones(1, 4),))

    def test_plain(test_runner):
        lower(test_runner, library.plain_width())

    def test_traced(test_runner):
        test_runner.lower_and_run_model(library.Traced(), (torch.ones(1, 4),))

    @pytest.mark.parametrize("number", [1, 2])
    def test_cached(number):
        assert library.HOLDER.get() == library.decorated_width()

    @pytest.mark.parametrize("keys", ["ab", "b"])
    def test_evicted(keys):
        assert [library.last_width(key) for key in keys][-1] == 4

    def test_layer():
        assert library.Layer(1, 1, 1)(torch.ones(1, 1)).shape == (1, 1)

    @pytest.mark.parametrize("name", [name for name in zoo.NAMES() if name.startswith("net")])
    def test_zoo(name):
        assert name == "net_a"

    @pytest.mark.parametrize("number", range(47))
    def test_many(number):
        assert number >= 0
"""
SETTINGS = 'suites = ["tests"]\nreruns = 0'


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    files = {".github/drpte.toml": SETTINGS, "library.py": LIBRARY, "tests/test_it.py": TESTS}
    files["twice.py"] = "def width(): return 1"
    files["zoo.py"] = "import sys\nnet_a = 1\nNAMES = sys.modules[__name__].__dir__\n"
    app = Scratch.application(tmp_path_factory.mktemp("selected"), files)
    app.base = app.drpte("measure", "main", "--jobs", 1).run("head")
    return app


def edited(app, function, body="return 900", parent="main"):
    old = f"def {function}():\n        return {2 if function == 'traced_scale' else 4}"
    text = LIBRARY.replace(old, f"def {function}():\n        {body}")
    assert text != LIBRARY
    return app.commit({"library.py": text}, parent=parent)


def review(app, head, base="main"):
    return app.drpte("run", base, head, "--jobs", 1)


def test_the_record_names_the_tests_of_each_function(app):
    def callers(function):
        return {t.rpartition("::")[2] for t in app.base.reads.callers.of(f"library.py::{function}")}

    assert callers("plain_width") == {"test_plain[xnnpack]"}
    assert callers("traced_scale") == {"test_traced[xnnpack]"}
    assert callers("imported_width") == {""}
    assert callers("unused") == set()
    assert "traced_scale" not in app.base.ran["library.py"]


@pytest.mark.parametrize(
    ("files", "is_reused"),
    [
        ({"twice.py": "def width(): return 0"}, False),
        (
            {"library.py": LIBRARY.replace("class Holder:", 'class Holder:\n        "Holds."')},
            False,
        ),
        ({"library.py": LIBRARY.replace("def unused():", 'def unused():\n        "Idle."')}, True),
    ],
)
def test_code_that_is_read_as_text_counts(app, files, is_reused):
    commits = map(app.repository.commit, ("main", app.commit(files)))
    assert bool(plan_reuse(app.base, *commits)) == is_reused


def test_an_edit_that_no_test_ran_starts_nothing(app):
    result = review(app, edited(app, "unused"))
    assert (result.report["verdict"], result.run("head").reused_cases) == ("uncovered", 55)
    assert not list(result.out.glob("logs/*"))


def test_only_the_callers_run_and_the_next_commit_builds_on_them(app):
    head = edited(app, "plain_width")
    result = review(app, head)
    assert result.findings("size_grew").keys() == {"test_plain#0"}
    assert "Head reused 54 of 55 cases" in result.comment
    assert result.report["coverage"] == {"run": 1, "not_run": []}

    later = app.drpte("measure", app.commit(append={"library.py": "# a"}, parent=head))
    assert later.cases("head")["test_plain#0"].pte == result.cases("head")["test_plain#0"].pte
    assert later.run("head").reused_cases == 55


@pytest.mark.parametrize(
    ("function", "body"), [("kept_width", "return 900"), ("decorated_width", "raise ValueError")]
)
def test_a_test_that_only_met_a_cached_value_runs_too(app, function, body):
    assert len(app.base.reads.callers.of(f"library.py::{function}")) == 1
    result = review(app, edited(app, function, body))
    assert [f["kind"] for f in result.report["findings"]] == ["new_failure"] * 2


def test_a_small_cache_that_each_run_refills_is_noticed(app):
    result = review(app, edited(app, "evicted_width"))
    assert [f["kind"] for f in result.report["findings"]] == ["new_failure"] * 2


def test_a_private_method_that_torch_calls_is_not_taken_for_unused(app):
    method = "def _conv_forward(self, *given): return super()._conv_forward(*given)[0]"
    result = review(app, app.commit({"library.py": LIBRARY.replace("pass", method)}))
    assert result.findings("new_failure").keys() == {"test_layer#0"}


def test_a_test_that_is_made_from_a_new_name_runs(app):
    result = review(app, app.commit(append={"zoo.py": "net_b = 2  # as net_b is next\n"}))
    assert result.findings("added").keys() == {"test_zoo#0"}


def test_a_cache_is_still_met_once_its_recorded_caller_has_stopped_calling(app):
    [first] = app.base.reads.callers.of("library.py::kept_width")
    tests = TESTS.replace("library.HOLDER.get() ==", "library.width_for(number) ==")
    library = LIBRARY + "\n    def width_for(number):\n        return HOLDER.get()\n"
    oldest = app.commit({"tests/test_it.py": tests, "library.py": library})
    library = library.replace("return HOLDER", f"return 4 if number == {first[-2]} else HOLDER")
    base = app.commit({"library.py": library}, parent=oldest)
    library = library.replace("kept_width():\n        return 4", "kept_width():\n        return 9")
    app.drpte("measure", oldest, "--jobs", 1)
    result = review(app, app.commit({"library.py": library}, parent=base), base)
    assert [f["kind"] for f in result.report["findings"]] == ["new_failure"]


def test_an_import_of_a_new_module_runs_everything_and_bad_news_comes_first(app):
    text = LIBRARY.replace("import torch", "import torch, bot.core.errors")
    assert review(app, app.commit({"library.py": text})).run("head").reused_cases == 0

    head = app.commit(append={"library.py": "print()"}, parent=edited(app, "plain_width", "1 / 0"))
    result = review(app, head)
    early, _, rest = result.output[result.output.index("Confirmed so far") :].partition("head ")
    assert "test_plain" in early and "54/54" in rest
    assert (result.findings("new_failure").keys(), len(result.run("head").cases)) == (
        {"test_plain#0"},
        55,
    )


def test_the_ops_that_a_diff_names_point_to_the_likeliest_tests(executorch):
    ops = ["sigmoid", "abs", "add.Tensor", "log_sigmoid", "mul.Tensor", "view_copy"]
    cases = [case(f"test_{op}", delegated={f"aten::{op}": 1}) for op in ops]
    base = run(*cases, ran={EDITS["sigmoid"].path: ("",)})
    head = executorch.commit(edits=[EDITS["sigmoid"]])
    commits = map(executorch.repository.commit, ("main", head))
    assert likely_tests(base, *commits) == [cases[0].test]


def test_a_test_can_spawn_a_python_and_is_then_never_reused(tmp_path):
    test = """
        import multiprocessing

        def test_child():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply_async(abs, [-1]).get(60) == 1
    """
    app = Scratch.application(tmp_path, {".github/drpte.toml": SETTINGS, "tests/test_it.py": test})
    run = app.drpte("measure", "main").run("head")
    assert ([case.outcome for case in run.cases], run.reads) == (["passed"], None)
