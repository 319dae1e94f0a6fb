"""When the base's result may stand for the head's, judged on what a real run read."""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from bot.core.settings import Settings
from bot.core.shards import ShardPlan
from bot.diff.change import change_between
from bot.measure.env.install import PACKAGE, Install
from bot.measure.reuse.cache import RunCache
from bot.measure.reuse.rules import plan_reuse
from bot.measure.session import Session
from bot.measure.side.workspace import Tuning
from bot.system.host import Host
from tests.benchmarks.identical import differences
from tests.scratch import ABS_IN_ITS_BODY

pytestmark = pytest.mark.suite

KEYWORD = "test_abs_dtype or test_relu_dtype"
OPERATORS = "backends/test/suite/operators"
PARTITIONER = "backends/xnnpack/partition/xnnpack_partitioner.py"
OPTIONAL_IMPORTS = """
    import os
    for name in ("broken", "not_yet"):
        try:
            __import__(f"executorch.backends.xnnpack.{name}")
        except ImportError:
            pass
    os.path.exists(os.path.dirname(__file__) + "/../../arm/override.json")
"""


@pytest.fixture(scope="module")
def base(executorch):
    return executorch.commit(
        {"backends/xnnpack/broken.py": "import absent_module"},
        append={PARTITIONER: OPTIONAL_IMPORTS},
    )


@pytest.fixture(scope="module")
def base_run(executorch, base):
    return executorch.drpte("measure", base, "-k", KEYWORD).run("head")


@pytest.fixture(scope="module")
def plan(executorch, base, base_run):
    def plan(revision):
        return plan_reuse(
            base_run, change_between(*map(executorch.repository.commit, (base, revision)))
        )

    return plan


@pytest.mark.parametrize(
    "path",
    [
        PARTITIONER,
        "schema/program.fbs",
        "backends/xnnpack/serialization/schema.fbs",
        "exir/dialects/edge/edge.yaml",
        "backends/xnnpack/broken.py",
        "backends/xnnpack/not_yet.py",
        "backends/xnnpack/not_yet/anything.py",
        "backends/arm/override.json",
        f"{OPERATORS}/test_new.py",
        f"{OPERATORS}/conftest.py",
        f"{OPERATORS}/__init__.py",
    ],
)
def test_refused_for_a_new_or_edited_file(executorch, base, plan, path):
    assert plan(executorch.commit(append={path: "\nprint(1)\n"}, parent=base)) is None


@pytest.mark.parametrize("path", [PARTITIONER, f"{OPERATORS}/test_abs.py"])
def test_refused_for_a_deleted_or_renamed_file(executorch, base, plan, path):
    text = executorch.git("show", f"{base}:{path}")
    assert plan(executorch.commit({path: None}, parent=base)) is None
    assert plan(executorch.commit({path: None, "docs/moved.py": text}, parent=base)) is None


def test_refused_for_a_submodule(executorch, base, plan):
    executorch.git("checkout", "-q", "--detach", base)
    link = f"160000,{base},backends/xnnpack/third-party/XNNPACK"
    executorch.git("update-index", "--add", "--cacheinfo", link)
    executorch.git("commit", "-qm", "Bump XNNPACK")
    assert plan("HEAD") is None


def test_a_pr_elsewhere_runs_nothing(executorch, base, base_run):
    files = ["docs/guide.md", "backends/nxp/new_pass.py", "backends/vulkan/runtime/Api.cpp"]
    head = executorch.commit(dict.fromkeys(files, "x"), parent=base)
    result = executorch.drpte("run", base, head, "-k", KEYWORD)

    assert (result.status, result.report["verdict"]) == (0, "uncovered")
    carried = tuple(replace(case, carried_from=base_run.tree) for case in base_run.cases)
    assert result.run("head").cases == carried  # down to the seconds that each took
    assert "byte-identical" not in result.comment
    assert result.run("head").commit == head
    assert "Head reused 2 of 2 cases: they ran nothing that the PR changes" in result.comment
    assert result.report["unmeasured_backends"] == ["nxp", "vulkan"]


def test_native_code_that_was_not_built_runs_nothing_and_is_uncovered(executorch, base, base_run):
    head = executorch.commit({"backends/xnnpack/runtime/XNNCompiler.cpp": "int a;"}, parent=base)
    result = executorch.drpte("run", base, head, "-k", KEYWORD)
    assert (result.status, result.report["verdict"]) == (0, "uncovered")
    assert "was not compiled" in result.comment
    assert result.run("head").reused_cases == len(base_run.cases)


def test_a_baseline_is_confirmed_where_the_head_fails(executorch, base, base_run, tmp_path):
    head = executorch.commit(edits=[ABS_IN_ITS_BODY], parent=base)
    selection = Settings().selection(keyword=KEYWORD)
    host = Host(executorch.root, tmp_path, executorch.environ)
    before, after = Session(selection, Settings(reruns=0), host).measure_pair(base, head, base_run)

    assert ("stored baseline" in before.reused, before.reused_cases) == (True, 1)
    assert [case.outcome for case in after.cases] == ["failed", "passed"]
    assert after.cases[1] == replace(base_run.cases[1], carried_from=base_run.tree)


def test_a_flow_that_was_measured_serves_any_selection_that_has_it(executorch, base, base_run):
    def measure(*flows):
        named = [word for flow in flows for word in ("--flow", flow)]
        return executorch.drpte("measure", base, "-k", KEYWORD, *named).run("head")

    both = measure("portable", "xnnpack")
    assert (len(both.cases), both.reused_cases) == (4, 2)
    alone = measure("portable")
    assert (alone.reused_cases, list(alone.flows)) == (2, ["portable"])
    assert alone.cases == tuple(case for case in both.cases if case.flow == "portable")
    # One flow's test can fill a cache for another's, so each flow keeps the whole record.
    assert alone.usage == both.usage


@pytest.mark.parametrize(
    ("file", "is_kept"), [("core/compare/facts/size.py", True), ("probe/facts/accuracy.py", False)]
)
def test_only_the_code_that_measures_is_in_the_key(base_run, tmp_path, file, is_kept):
    shutil.copytree(PACKAGE, tmp_path / "bot")
    with (tmp_path / "bot" / file).open("a") as source:
        source.write("WORDS = 'other'\n")
    script = "from bot.measure.side.measuring_code import *; print(digest_of_measuring({}, True))"
    digest = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert (digest.strip() == base_run.probe) == is_kept


def test_a_shard_takes_its_part_of_a_baseline(executorch, base, base_run, tmp_path):
    head = executorch.commit({"docs/guide.md": "y"}, parent=base)
    plan = ShardPlan(2, {case.test: number for number, case in enumerate(base_run.cases, 1)})
    host = Host(executorch.root, tmp_path, executorch.environ)
    for number, case in enumerate(base_run.cases, 1):
        session = Session(base_run.selection, Settings(), host, Tuning(shards=plan, shard=number))
        runs = session.measure_pair(base, head, base_run)
        shards = [([replace(c, carried_from="") for c in r.cases], r.shard.index) for r in runs]
        assert shards == [([case], number)] * 2


@pytest.mark.parametrize("name", ["ATEN_CPU_CAPABILITY", "MKL_CBWR", "DNNL_MAX_CPU_ISA"])
def test_a_variable_that_only_native_code_reads_makes_another_environment(name):
    install = Install.of(Path(sys.executable), {})
    plain, steered = (install.environment(each, overlaid=True) for each in ({}, {name: "avx2"}))
    assert plain.digest != steered.digest


def test_another_torch_probe_seed_or_selection_misses_the_cache(executorch, base_run, tmp_path):
    (tmp_path / "torch-9.0.dist-info").mkdir()
    (tmp_path / "torch-9.0.dist-info/METADATA").write_text("Name: torch\nVersion: 9.0\n")
    same, other = (
        Install.of(Path(sys.executable), environ).environment(environ, overlaid=True)
        for environ in (executorch.environ, {**executorch.environ, "PYTHONPATH": str(tmp_path)})
    )
    cache = RunCache(tmp_path)
    cache.put(base_run)

    assert cache.get(replace(base_run, environment=same)) == base_run
    for change in (
        {"environment": other},
        {"probe": "other"},
        {"seed": 1},
        {"selection": replace(base_run.selection, keyword="test_abs_dtype")},
    ):
        assert cache.get(replace(base_run, **change)) is None


def test_a_damaged_cache_entry_is_a_miss(base_run, tmp_path):
    cache = RunCache(tmp_path)
    cache.put(base_run)
    (file,) = (tmp_path / "runs").iterdir()
    whole = gzip.compress(gzip.decompress(file.read_bytes()), 0)
    for damaged in (b"", whole[:-9], whole.replace(b'"passed"', b'"failed"'), b"{}"):
        file.write_bytes(damaged)
        assert cache.get(base_run) is None


def test_the_cache_is_bounded(base_run, tmp_path):
    cache = RunCache(tmp_path, most_bytes=500_000)
    for seed in range(20):
        cache.put(replace(base_run, seed=seed))
    assert 0 < sum(file.stat().st_size for file in (tmp_path / "runs").iterdir()) <= 500_000
    assert cache.get(replace(base_run, seed=0)) is None


def test_the_inputs_of_a_case_do_not_depend_on_what_its_worker_ran_before(executorch):
    options = "measure", "main", "--fresh", "--suite", "operators", "-k", "test_add_f32_alpha"
    warm, cold = (executorch.drpte(*options, "--jobs", jobs).run("head") for jobs in (1, 2))
    assert differences(warm, cold) == {}
