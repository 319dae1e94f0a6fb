"""When the search runs, in which flows, and what it aims at."""

import json
from random import Random

import msgspec
import pytest
from msgspec.structs import replace

from bot.core.run import Case, KeptModel
from bot.core.usage import IMPORTING, Usage, with_users
from bot.diff.change import change_between
from bot.formats.run_file import encode_run, read_run
from bot.github.jobs.baselines import artifact_of, names_of
from bot.github.jobs.plan_files import Manifest
from bot.github.settings import KEEPER
from bot.search.aim import BASE, FUNCTION, HEAD, Aim, aim_at
from bot.search.attempts import Attempt
from bot.search.chooser import Chooser
from bot.search.explorer import Explorer
from bot.search.ops import Ops, OpSamples
from bot.search.precedents import keys_that_reach
from bot.suites.generated.model import Model, OpCall, Tensor, encoded
from bot.suites.generated.vary_graph import WITH_A_PARTNER
from bot.tasks.review import open_session, scope_of
from tests.github.driver import ONE_JOB, Hub
from tests.scratch import Scratch
from tests.search.models import LINEAR_THEN_NORM, TEXT, generated, search_run

CONFIG = "backends/xnnpack/config.py"
GUARDED = """
class PoolConfig:
    target_name = "avg_pool2d.default"

    def check(self, node):
        if node.meta["val"].dim() > 6:
            return False
        return True
"""
PACKAGE = dict.fromkeys(
    ["exir/__init__.py", "backends/test/suite/flow.py", "backends/test/suite/runner.py"], ""
) | {CONFIG: GUARDED}
EDIT = {
    CONFIG: GUARDED.replace(
        '        if node.meta["val"].dim() > 6:\n            return False\n', ""
    )
}
XNNPACK = [
    "xnnpack",
    "xnnpack_dynamic_int8_per_channel",
    "xnnpack_static_int8_per_channel",
    "xnnpack_static_int8_per_tensor",
]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return Scratch.application(tmp_path_factory.mktemp("choosing"), PACKAGE)


@pytest.mark.parametrize(
    ("files", "options", "flows"),
    [
        (EDIT, {}, XNNPACK),
        ({"exir/passes.py": "x = 1"}, {}, ["portable", "xnnpack"]),
        ({"backends/openvino/a.py": "x = 1"}, {}, ["openvino", "openvino_int8"]),
        ({CONFIG: GUARDED + "# why"}, {}, []),
        ({"backends/xnnpack/test/test_a.py": "x = 1", "README.md": "Hi"}, {}, []),
        (EDIT, {"flows": ["xnnpack", "vulkan"]}, ["xnnpack"]),
        (EDIT, {"keyword": "add"}, []),
        (EDIT, {"suites": ["operators", "composites"]}, []),
        (EDIT, {"search_minutes": 0}, []),
        (EDIT, {"suites": ["search"]}, XNNPACK),
        ({"README.md": "Hi"}, {"suites": ["search"], "flows": ["portable"]}, ["portable"]),
    ],
)
def test_it_runs_in_the_flows_that_use_changed_python(repo, files, options, flows):
    head, session = repo.commit(files), open_session(repo.root, **options)
    scope = scope_of(session, "main", head, exact=False, follows_diff="flows" not in options)
    selection = scope.choice.selection
    assert list(selection.searched) == flows
    assert bool(selection.flows) == (options.get("suites") != ["search"])


def test_a_guard_that_is_removed_gives_its_op_its_number_and_its_lines_on_the_base(repo):
    change = change_between(*map(repo.repository.commit, ("main", repo.commit(EDIT))))
    catalogue = {
        "torch.nn.AvgPool2d": OpSamples((), ("avg_pool2d",)),
        "torch.nn.LPPool2d": OpSamples((), ("avg_pool2d", "pow", "mul")),
        "torch.exp": OpSamples((), ("exp",)),
    }
    aim = aim_at(change.files, {CONFIG: GUARDED}, ops := Ops(catalogue, [GUARDED]))
    named = ops.making(aim.keys)
    assert sorted(named, key=named.get) == ["torch.nn.LPPool2d", "torch.nn.AvgPool2d"]
    assert (
        aim.numbers == [5, 6, 7]
        and {"shape", "named"} <= aim.groups.keys()
        and "layout" not in aim.groups
    )
    assert "dim" in aim.names
    assert aim.changed == {(BASE, CONFIG, "PoolConfig.check"): {0, 1}}


def test_on_github_it_is_a_job_whose_models_outlive_a_push_that_is_cancelled(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Hub(tmp_path) as hub:
        hub.commit("main", PACKAGE)
        number = hub.open_pull("guard", {"exir/passes.py": "x = 1"})
        step, plan = hub.plan(run := hub.latest_run(number))
        names = [job["name"] for job in json.loads(step.outputs["matrix"])]
        assert (names, plan.found_models) == (["xnnpack", "search of portable, xnnpack"], ())

        hub.measure(run, lose=[1], planned=plan)
        hub.end(run, "failure")
        hub.deliver()
        assert "No job reported on the search" in hub.text(number)

        files = {"manifest.json": msgspec.json.encode(Manifest(plan.subject))}
        sides = {"base": ("passed", plan.subject.merge_base), "head": ("failed", plan.subject.head)}
        for side, (outcome, commit) in sides.items():
            made = search_run(generated(outcome), commit=commit)
            files[f"{side}-1.json"] = encode_run(replace(made, selection=plan.groups[1].selection))
        hub.upload(run, "drpte-job-1-1-1", files)
        for value in (2, 3):
            hub.push(number, {"exir/passes.py": f"x = {value}"})
            assert hub.plan(hub.latest_run(number))[1].found_models == ((TEXT, "xnnpack"),)


def test_the_trunk_searches_each_flow_weekly_and_a_prs_search_gets_the_seeds(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def push(hub, files, model):
        commit = hub.commit("main", files)
        plan = hub.plan(run := hub.push_event(KEEPER))[1]
        for part in (group.selection for group in plan.groups):
            seeds = dict.fromkeys(part.searched, (KeptModel(model),))
            made = replace(search_run(commit=commit), selection=part, seeds=seeds)
            content = {"manifest.json": msgspec.json.encode(Manifest(plan.subject))}
            name = artifact_of(*names_of(part), 1)
            hub.upload(run, name, content | {"head-0-1.json": encode_run(made)})
        hub.end(run)
        return [flow for group in plan.groups for flow in group.selection.searched]

    with Hub(tmp_path, ONE_JOB + "all_flows = []") as hub:
        assert push(hub, PACKAGE, "old") == ["portable", "xnnpack"]
        assert push(hub, EDIT, "early") == []
        hub.wait(8 * 24 * 3600)
        assert push(hub, {"README.md": "Hi"}, "new") == ["portable", "xnnpack"]
        step, plan = hub.plan(hub.latest_run(hub.open_pull("pr", {"exir/passes.py": "x = 1"})))
    assert plan.jobs == [(0, 1), (1, 1)]
    seeds = read_run(step.job.folder / "plan/baseline-1.json").seeds
    assert seeds == dict.fromkeys(["portable", "xnnpack"], (KeptModel("new"),))


CONVOLUTIONS = {
    f"torch.nn.{name}": OpSamples((TEXT,), (aten,))
    for name, aten in (("Conv1d", "convolution"), ("Conv2d", "convolution"), ("ReLU", "relu"))
}


def test_a_unit_test_that_uses_the_changed_class_gives_its_layers(repo):
    change = change_between(*map(repo.repository.commit, ("main", repo.commit(EDIT))))
    sources = {
        "backends/xnnpack/test/test_pool.py": "PoolConfig().check(nn.Conv2d(1, 1, 1))",
        "backends/xnnpack/test/test_other.py": "nn.Conv1d(1, 1, 1)",
    }
    keys = aim_at(change.files, sources, Ops(CONVOLUTIONS, sources.values())).keys
    assert keys["conv2d"] > 0 and "conv1d" not in keys


def test_the_cases_that_ran_a_changed_statement_give_their_ops():
    ops = {"conv1d_basic": "convolution", "conv2d_basic": "convolution", "a": "relu", "b": "relu"}
    cases = [
        Case(f"t.py::test_{name}[xnnpack]", 0, "xnnpack", "passed", delegated={f"aten::{op}": 1})
        for name, op in ops.items()
    ]
    tests = Usage(tuple(case.test for case in cases))
    usage = with_users(tests, {(CONFIG, "check"): [0b1111, 0b0010]}, {})
    aim = Aim({(BASE, CONFIG, "check"): {1}}, {(CONFIG, "check")}, {CONFIG})
    known = Ops(CONVOLUTIONS, ["nn.Conv1d nn.Conv2d"])
    keys = keys_that_reach(search_run(*cases, usage=usage), BASE, aim, known)
    assert sorted(keys, key=keys.get) == ["convolution", "conv2d"]


def test_a_function_that_runs_at_import_can_change_a_model_that_never_calls_it():
    blocks = {(CONFIG, "register"): [0b01], (CONFIG, "check"): [0b10]}
    for block, may_differ in zip(blocks, (True, False), strict=True):
        aim = Aim(blocks={block}, is_confined=True)
        aim.note_imports(with_users(Usage((IMPORTING, "a test")), blocks, {}))
        assert aim.may_differ([]) == may_differ


def test_a_rare_form_of_neighbour_gets_its_turn():
    sample = encoded(Model({"x": Tensor((2,)), "y": OpCall("torch.cat", [["$x"]], {})}, ("y",)))
    common = {f"torch.op{n}": OpSamples((TEXT,), (), "keeps the shape") for n in range(300)}
    ops = Ops({**common, "torch.cat": OpSamples((sample,), (), "takes a list")}, [])
    chooser = Chooser("xnnpack", Aim(groups={"before": 8}), ops, Random(0))
    recipes = (chooser.varied(LINEAR_THEN_NORM) for _ in range(200))
    fed = [r for r in recipes if [*filter(WITH_A_PARTNER.count, r.variations), ""][0][:3] == "fed"]
    assert any(sample in each.partners for each in fed[:2])


def test_the_conditions_before_a_change_say_how_to_reach_it(repo):
    source = """
        SQUEEZED_OPS = {aten.gelu.default}

        def needs_work(node):
            return node.meta["val"].is_contiguous()

        def rewrite(node):
            if node.target not in SQUEEZED_OPS or not needs_work(node):
                return None
            return {}
    """
    base = repo.commit({CONFIG: source})
    head = repo.commit({CONFIG: source.replace("return {}", "return []")}, parent=base)
    aim = aim_at(change_between(*map(repo.repository.commit, (base, head))).files, {}, Ops({}, []))
    assert aim.keys["gelu"] > FUNCTION and "layout" in aim.guarded - aim.groups.keys()


def test_what_a_backend_keeps_refusing_is_seldom_tried():
    def dynamic_tries(errors):
        ops = Ops(CONVOLUTIONS, [])
        chooser = Chooser("xnnpack", Aim(groups={"dynamic": 8}), ops, Random(0))
        for error in errors:
            chooser.note_error("dynamic bounded 1", error)
        recipes = (chooser.varied(LINEAR_THEN_NORM) for _ in range(60))
        return sum("dynamic" in name for each in recipes for name in each.variations)

    assert dynamic_tries(["No.", "No."]) < dynamic_tries(["No.", "Another reason."]) / 2


def test_a_named_op_whose_samples_fail_is_varied_until_it_works():
    sample = Model({"x": Tensor((2,)), "y": OpCall("torch.prelu", ["$x"], {})}, ("y",))
    ops = Ops({"torch.prelu": OpSamples((encoded(sample),), ("prelu",))}, [])
    explorer = Explorer("xnnpack", Aim(keys={"prelu": 8}), ops, 0, [])

    def learn(recipe, model, outcome):
        case = Case("t", 0, "xnnpack", outcome)
        explorer.learn(recipe, [Attempt(model, case, frozenset({(HEAD, "a.py", "f", 0)}))])
        return [each for each in explorer.recipes(20) if explorer.parent_of(each)]

    children = learn(explorer.recipes(1)[0], sample, "failed")
    assert children and not any(each.partners for each in children)
    image = sample.with_values({"x": Tensor((1, 2, 3, 4))})
    assert {each.model for each in learn(children[0], image, "passed")} == {encoded(image)}


def test_an_op_that_has_followed_a_model_is_still_due_to_feed_it():
    def first_feeder(seed):
        aim = Aim(keys={"relu": 8})
        names = ["ReLU", *(f"Op{number}" for number in range(5))]
        ops = Ops({f"torch.nn.{n}": OpSamples((n,), (n.lower(),)) for n in names}, [])
        chooser = Chooser("xnnpack", aim, ops, Random(seed))
        aim.groups.update(after=10_000)
        chooser.favour(aim.keys)
        for _ in range(8):
            chooser.varied(LINEAR_THEN_NORM)
        aim.groups.update(after=0, before=100)
        chooser.favour(aim.keys)
        recipes = (chooser.varied(LINEAR_THEN_NORM) for _ in range(20))
        return next(each.partners for each in recipes if each.variations[0].startswith("fed"))

    assert sum(first_feeder(seed) == ["ReLU"] for seed in range(100)) > 65


def test_a_variation_that_others_may_have_spoiled_is_tried_alone():
    explorer = Explorer("xnnpack", Aim(keys={"relu": 8}), Ops(CONVOLUTIONS, []), 0, [TEXT])

    def learn(recipe, outcome):
        case, ran = Case("t", 0, "xnnpack", outcome), frozenset({(HEAD, "a.py", "f", 0)})
        explorer.learn(recipe, [Attempt(LINEAR_THEN_NORM, case, ran)])

    learn(explorer.recipes(1)[0], "passed")
    mixed = next(r for r in explorer.recipes(40) if explorer.parent_of(r) and r.variations[1:])
    learn(mixed, "failed")
    [alone] = explorer.recipes(1)
    assert alone == mixed._replace(variations=mixed.variations[:1])
    learn(alone, "failed")
    assert explorer.recipes(1) != [alone]
