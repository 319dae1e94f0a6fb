"""In the stock suites, a run of only the affected tests gives what a fresh run gives."""

import pytest

from bot.diff.change import change_between
from bot.measure.reuse.likely_tests import likely_tests
from bot.measure.reuse.rules import plan_reuse
from bot.tasks.demo import EDITS
from tests.benchmarks.soundness import is_sound, random_edits
from tests.builders import case, run, usage

pytestmark = pytest.mark.suite

PATH, TEST_PATH = "exir/library.py", "backends/test/suite/operators/test_library.py"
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

    def imported_width():
        return 4

    def unused():
        return 4

    class Holder:
        width = None

        def get(self):
            self.width = self.width or kept_width()
            return self.width

    def width_for(number):
        return HOLDER.get()

    class Rewriter:
        def __init__(self):
            self.name = "tanh"

        def op(self):
            return getattr(self, f"_rewrite_{self.name}", lambda: torch.nn.Tanh)()

    def branching_width(kind):
        if kind == "rare":
            return 3
        if kind == "unmet":
            return 5
        if kind == "lazy":
            if not LAZY:
                LAZY.append(4)
            return LAZY[0]
        if kind == "last":
            return 6
        return 4

    HOLDER, WIDTH, LAZY = Holder(), imported_width() + branching_width(""), []

    class Branching(torch.nn.Module):
        def forward(self, x):
            if torch.compiler.is_compiling():
                return x.repeat(3, 1)
            return x.repeat(3, 1) * 1

    class Traced(torch.nn.Module):
        def forward(self, x):
            return x.repeat(traced_scale(), 1) if torch.compiler.is_compiling() else x.repeat(2, 1)
"""
TESTS = """
    import pathlib, pytest, torch
    from executorch.exir import library, twice

    exec(pathlib.Path(twice.__file__).read_text(), COPY := {})
    assert COPY["width"]()

    def lower(test_runner, model):
        test_runner.lower_and_run_model(model, (torch.ones(1, 4),))

    def test_plain(test_runner):
        lower(test_runner, torch.nn.Linear(4, library.plain_width()))

    def test_traced(test_runner):
        lower(test_runner, library.Traced())

    @pytest.mark.parametrize("kind", ["rare", "last"])
    def test_branch(test_runner, kind):
        lower(test_runner, torch.nn.Linear(4, library.branching_width(kind)))

    def test_traced_branch(test_runner):
        lower(test_runner, library.Branching())

    @pytest.mark.parametrize("number", [1, 2])
    def test_lazy(test_runner, number):
        assert library.branching_width("lazy") == 4

    def test_rewritten(test_runner):
        lower(test_runner, library.Rewriter().op()())

    @pytest.mark.parametrize("number", [1, 2])
    def test_cached(test_runner, number):
        assert library.width_for(number) == library.decorated_width()

    @pytest.mark.parametrize("keys", ["ab", "b"])
    def test_evicted(test_runner, keys):
        assert [library.last_width(key) for key in keys][-1] == 4

    @pytest.mark.parametrize("number", range(43))
    def test_many(test_runner, number):
        assert number >= 0
"""
SELECTION = "--flow", "xnnpack", "--suite", "operators", "-k", "test_library.py", "--jobs", 1


@pytest.fixture(scope="module")
def repo(executorch):
    files = {PATH: LIBRARY, TEST_PATH: TESTS, "exir/twice.py": "def width(): return 1"}
    executorch.base = executorch.commit(files | {".github/drpte.toml": "reruns = 0"})
    executorch.measured = executorch.drpte("measure", executorch.base, *SELECTION).run("head")
    return executorch


def edited(repo, function, body="return 900"):
    old = f"def {function}():\n        return {2 if function == 'traced_scale' else 4}"
    text = LIBRARY.replace(old, f"def {function}():\n        {body}")
    assert text != LIBRARY
    return repo.commit({PATH: text}, parent=repo.base)


def review(repo, head, base=None):
    return repo.drpte("run", base or repo.base, head, *SELECTION)


def users(repo, function):
    return {test.rpartition("::")[2] for test in repo.measured.usage.users((PATH, function))}


def test_the_record_names_the_tests_of_each_function(repo):
    assert users(repo, "plain_width") == {"test_plain[xnnpack]"}
    assert users(repo, "traced_scale") == {"test_traced[xnnpack]"}
    assert users(repo, "imported_width") == {""}
    assert users(repo, "unused") == set()
    assert not repo.measured.usage.has_run(PATH, "traced_scale")


def test_code_that_is_run_from_its_text_counts(repo):
    head = repo.commit({"exir/twice.py": "def width(): return 0"}, parent=repo.base)
    change = change_between(*map(repo.repository.commit, (repo.base, head)))
    assert plan_reuse(repo.measured, change) is None


def test_a_file_in_a_failing_tests_traceback_still_has_confined_edits(repo):
    failing = """
    from executorch.exir import library

    def test_broken_inside(test_runner):
        library.Rewriter.op(None)
    """
    base = repo.commit({TEST_PATH: failing}, parent=repo.base)
    measured = repo.drpte("measure", base, *SELECTION).run("head")
    assert [case.outcome for case in measured.cases] == ["failed"]
    head = repo.commit({PATH: LIBRARY.replace("n 5", "n 9")}, parent=base)
    reuse = plan_reuse(measured, change_between(*map(repo.repository.commit, (base, head))))
    assert reuse and not reuse.tests


def test_an_edit_that_no_test_ran_starts_nothing(repo):
    result = review(repo, edited(repo, "unused"))
    assert (result.report["verdict"], result.run("head").reused_cases) == ("uncovered", 55)
    assert not list(result.out.glob("logs/*"))


def test_only_the_callers_run_and_the_next_commit_builds_on_them(repo):
    head = edited(repo, "plain_width")
    result = review(repo, head)
    assert result.findings("size_grew").keys() == {"test_plain#0"}
    assert "Head reused 54 of 55 cases" in result.comment
    assert result.report["coverage"] == {
        "run": 1,
        "not_run": [],
        "lines": 1,
        "lines_run": 1,
        "lines_not_run": {},
    }

    later = repo.drpte("measure", repo.commit(append={PATH: "# a"}, parent=head), *SELECTION)
    assert later.cases("head")["test_plain#0"].pte == result.cases("head")["test_plain#0"].pte
    assert later.run("head").reused_cases == 55


def test_only_the_tests_that_reached_a_branch_run_and_the_record_follows_the_edit(repo):
    library = LIBRARY.replace("return 3", "width = 900\n            return width")
    head = repo.commit({PATH: library}, parent=repo.base)
    result = review(repo, head)
    assert len(result.findings("size_grew")) == 1
    assert result.run("head").reused_cases == 54
    assert (result.report["coverage"]["lines"], result.report["coverage"]["lines_run"]) == (2, 2)

    later = review(repo, repo.commit({PATH: library.replace("n 6", "n 900")}, parent=head), head)
    assert "last" in later.findings("size_grew")["test_branch#0"]["case"]
    assert later.run("head").reused_cases == 54


def test_an_edit_in_a_branch_that_no_test_reached_starts_nothing(repo):
    result = review(repo, repo.commit({PATH: LIBRARY.replace("n 5", "n 9")}, parent=repo.base))
    assert (result.report["coverage"]["run"], result.report["coverage"]["lines_run"]) == (1, 0)
    assert not list(result.out.glob("logs/*"))


def test_a_branch_that_only_dynamo_took_runs_everything(repo):
    library = LIBRARY.replace("return x.repeat(3, 1)\n", "return x\n")
    change = change_between(
        *map(repo.repository.commit, (repo.base, repo.commit({PATH: library}, parent=repo.base)))
    )
    # A cache around the export would hide the function from later tests, and leave no counts.
    assert plan_reuse(repo.measured, change) is None


def test_a_branch_that_fills_a_cache_is_noticed(repo):
    library = LIBRARY.replace("append(4)", "append(9)")
    result = review(repo, repo.commit({PATH: library}, parent=repo.base))
    assert [f["kind"] for f in result.report["findings"]] == ["new_failure"] * 2


def test_a_new_method_that_is_found_by_a_made_up_name_runs(repo):
    method = "def _rewrite_tanh(self): return torch.nn.Softsign  # see _rewrite_tanh's test"
    method += "\n\n        def op("
    unit_test = {"exir/tests/test_rewriter.py": "def test_it(it): it._rewrite_tanh()"}
    head = repo.commit({PATH: LIBRARY.replace("def op(", method)} | unit_test, parent=repo.base)
    result = review(repo, head)
    assert "aten::tanh" not in result.cases("head")["test_rewritten#0"].delegated
    assert result.run("head").reused_cases == 54


@pytest.mark.parametrize(
    ("function", "body"), [("kept_width", "return 900"), ("decorated_width", "raise ValueError")]
)
def test_a_test_that_only_met_a_cached_value_runs_too(repo, function, body):
    assert len(users(repo, function)) == 1
    result = review(repo, edited(repo, function, body))
    assert [f["kind"] for f in result.report["findings"]] == ["new_failure"] * 2


def test_a_small_cache_that_each_run_refills_is_noticed(repo):
    result = review(repo, edited(repo, "evicted_width"))
    assert [f["kind"] for f in result.report["findings"]] == ["new_failure"] * 2


def test_a_cache_is_still_met_once_its_recorded_caller_has_stopped_calling(repo):
    [first] = users(repo, "kept_width")
    library = LIBRARY.replace("return HOLDER", f"return 4 if number == {first[-2]} else HOLDER")
    base = repo.commit({PATH: library}, parent=repo.base)
    library = library.replace("kept_width():\n        return 4", "kept_width():\n        return 9")
    result = review(repo, repo.commit({PATH: library}, parent=base), base)
    assert [f["kind"] for f in result.report["findings"]] == ["new_failure"]


def test_when_everything_runs_bad_news_comes_first(repo):
    head = repo.commit(append={PATH: "print()"}, parent=edited(repo, "plain_width", "1 / 0"))
    result = review(repo, head)
    early, _, rest = result.output[result.output.index("Confirmed so far") :].partition("head ")
    assert "test_plain" in early and "54/54" in rest
    assert result.findings("new_failure").keys() == {"test_plain#0"}
    assert (len(result.run("head").cases), result.run("head").reused_cases) == (55, 0)


def test_the_ops_that_a_diff_names_point_to_the_likeliest_tests(executorch):
    ops = ["sigmoid", "abs", "add.Tensor", "log_sigmoid", "mul.Tensor", "view_copy"]
    cases = [case(f"test_{op}", delegated={f"aten::{op}": 1}) for op in ops]
    base = run(*cases, usage=usage({(EDITS["sigmoid"].path, ""): [""]}))
    commits = map(
        executorch.repository.commit, ("main", executorch.commit(edits=[EDITS["sigmoid"]]))
    )
    assert likely_tests(base, change_between(*commits)) == [cases[0].test]


def test_seeded_edits_give_the_same_facts_as_a_fresh_run(executorch):
    tests = "abs_dtype", "relu_dtype", "linear_unbatched", "cat_dtype", "mean_dim", "conv2d_basic"
    keyword = " or ".join(f"test_{test}[" for test in tests)
    selection = "--flow", "xnnpack", "--suite", "operators", "-k", keyword
    measured = executorch.drpte("measure", "main", *selection).run("head")
    for name, head in random_edits(executorch, measured, count=3, seed=0, in_branches=True):
        assert is_sound(executorch, name, head, selection)
