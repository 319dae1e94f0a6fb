import re
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from bot.cli.action import action
from bot.cli.init import init
from bot.core.errors import InputError
from bot.github.settings import SETTINGS_PATH, parse_settings

ACTION = "example/drpte@" + "1" * 40
MEASURER, PUBLISHER = ".github/workflows/drpte.yml", ".github/workflows/drpte-publish.yml"


@pytest.fixture
def repo(tmp_path):
    subprocess.run(["git", "init", "--quiet", "--initial-branch=trunk", tmp_path], check=True)
    return tmp_path


def run_init(repo, *arguments, action=ACTION):
    arguments = ["--repo", str(repo), *["--action", action] * bool(action), *arguments]
    return CliRunner().invoke(init, arguments, catch_exceptions=False).output


def settings_of(repo):
    return parse_settings((repo / SETTINGS_PATH).read_bytes())


def make_executorch(repo):
    (repo / "exir").mkdir()
    (repo / "backends/test").mkdir(parents=True)


def test_in_executorch_from_a_subfolder(repo):
    make_executorch(repo)
    run_init(repo / "exir")
    settings = settings_of(repo)
    assert settings.suites == ("composites", "operators")
    workflow = yaml.safe_load((repo / MEASURER).read_text())
    assert workflow[True]["push"] == {"branches": ["trunk"]}  # YAML reads `on` as true.
    assert all(set(job["permissions"].values()) == {"read"} for job in workflow["jobs"].values())
    keeper = yaml.safe_load((repo / ".github/workflows/drpte-baselines.yml").read_text())
    assert keeper[True] == {"push": workflow[True]["push"]}
    assert all(
        keeper["jobs"][name]["steps"] == job["steps"] for name, job in workflow["jobs"].items()
    )
    job = yaml.safe_load((repo / PUBLISHER).read_text())["jobs"]["publish"]
    assert [step["uses"] for step in job["steps"]] == [ACTION]
    assert job["concurrency"] == {"group": "drpte-publish", "cancel-in-progress": False}


def test_an_application_gets_a_first_case(repo):
    run_init(repo)
    [suite] = settings_of(repo).suites
    assert "test_runner.lower_and_run_model" in (repo / suite).read_text()


@pytest.mark.parametrize("prepare", [make_executorch, lambda repo: None])
def test_every_commented_setting_is_valid(repo, prepare):
    prepare(repo)
    run_init(repo)
    text = (repo / SETTINGS_PATH).read_text()
    uncommented = re.sub(r"^# (\S+ = .*|\[\S+\])$", r"\1", text, flags=re.MULTILINE)
    assert parse_settings(uncommented.encode()).unstable


def test_nothing_is_overwritten_silently(repo):
    run_init(repo)
    run_init(repo)
    (repo / PUBLISHER).write_text("mine")
    (repo / SETTINGS_PATH).write_text("seed = 7")
    (repo / MEASURER).unlink()
    with pytest.raises(InputError, match="--force"):
        run_init(repo)
    assert ((repo / PUBLISHER).read_text(), (repo / MEASURER).exists()) == ("mine", False)
    assert f"Replaced {PUBLISHER}" in run_init(repo, "--force")
    assert settings_of(repo).seed == 7


def test_publishing_from_a_repositorys_own_workflow(repo):
    (repo / ".github/workflows").mkdir(parents=True)
    (repo / ".github/workflows/xnnpack.yml").write_text("name: 'Test: XNNPACK' # a note\n")
    run_init(repo, "--workflow", ".github/workflows/xnnpack.yml")
    triggers = yaml.safe_load((repo / PUBLISHER).read_text())[True]
    assert triggers["workflow_run"]["workflows"] == ["Test: XNNPACK"]
    assert settings_of(repo).github.workflows == ("xnnpack.yml",)
    assert not (repo / MEASURER).exists()
    written = (repo / PUBLISHER).read_text()
    run_init(repo, "--force", action="")
    assert ((repo / PUBLISHER).read_text(), (repo / MEASURER).exists()) == (written, False)
    with pytest.raises(InputError, match=r'set workflows = \["other.yml"\]'):
        run_init(repo, workflow(repo, "other.yml"))


def test_names_in_triggers_are_written_as_patterns_that_match_only_them(repo):
    subprocess.run(["git", "-C", repo, "checkout", "-qb", "v1+rc"], check=True)
    ci = workflow(repo, "xnnpack.yml", "push\nname: '!C/C++ CI [models]? 🙂'")
    run_init(repo, ci, "--history")
    for file in (repo / ".github/workflows").glob("drpte-[ph]*.yml"):
        filters = yaml.safe_load(file.read_text())[True]["workflow_run"]
        assert filters["workflows"] == [r"\!C/C\+\+ CI \[models\]\? 🙂"]
        assert filters.get("branches") == (None if "publish" in file.name else [r"v1\+rc"])


def test_the_action_stays_until_another_is_named(repo):
    run_init(repo)
    (repo / PUBLISHER).write_text("jobs: [")
    run_init(repo, "--force", action="")
    assert ACTION in (repo / PUBLISHER).read_text()
    run_init(repo, "--force", action="example/other@v2")
    assert ACTION not in (repo / PUBLISHER).read_text() + (repo / MEASURER).read_text()


def workflow(repo, name, trigger="pull_request"):
    (repo / ".github/workflows").mkdir(parents=True, exist_ok=True)
    (repo / ".github/workflows" / name).write_text(f"on: {trigger}\n")
    return f"--workflow={name}"


def test_a_flow_that_is_not_in_the_workflows_name_must_be_given(repo):
    arm = workflow(repo, "test-backend-arm.yml")
    with pytest.raises(InputError, match="Pass --flow"):
        run_init(repo, arm)
    assert not (repo / PUBLISHER).exists()
    assert "filter" not in run_init(repo, arm, "--flow", "arm_tosa_fp")
    run_init(repo, arm)
    with pytest.raises(InputError, match=r'set flows = \["arm_vgf_fp"\]'):
        run_init(repo, arm, "--flow", "arm_vgf_fp")
    assert settings_of(repo).flows == ("arm_tosa_fp",)


@pytest.mark.parametrize("key", ["paths", "paths-ignore"])
@pytest.mark.parametrize(("others", "flow"), [([], "qnn"), (["test-vulkan.yml"], "vulkan")])
def test_a_path_filter_is_pointed_out(repo, key, others, flow):
    qnn = workflow(repo, "test-backend-qnn.yml", {"pull_request": {key: ["backends/**"]}})
    output = run_init(repo, qnn, *(workflow(repo, name) for name in others))
    assert "test-backend-qnn.yml has a path filter" in output
    assert ("gets no check" in output) == (not others)
    assert settings_of(repo).flows == (flow,)


@pytest.mark.parametrize(
    ("arguments", "where", "message"),
    [
        ([], "", "Say where the action lives"),
        ([], "example/drpte", "OWNER/REPO@REF"),
        ([], "a/b@c\n  run: x", "OWNER/REPO@REF"),
        (["--workflow", "absent.yml"], ACTION, "There is no"),
        (["--flow", "qnn,vulkan"], ACTION, "one --flow for each"),
    ],
)
def test_bad_usage_writes_nothing(repo, arguments, where, message):
    with pytest.raises(InputError, match=message):
        run_init(repo, *arguments, action=where)
    assert not (repo / ".github").exists()


def test_outside_a_repository(tmp_path):
    with pytest.raises(InputError, match="git init"):
        run_init(tmp_path)


def test_the_action_outside_actions_says_what_is_missing():
    with pytest.raises(InputError, match="GITHUB_API_URL is not set"):
        arguments = ["--mode", "publish"]
        CliRunner().invoke(action, arguments, env={"GITHUB_API_URL": None}, catch_exceptions=False)


def test_commands_go_into_the_settings_as_typed(repo):
    export, build = 'python "é x.py" --n \\1 # 🙂', "make\nmake install"
    said = run_init(repo, "--export", export, "--build", build)
    settings = settings_of(repo)
    assert (settings.export, settings.build, settings.suites) == (export, build, ())
    assert "test_models.py" not in said and "no --build" not in said
    with pytest.raises(InputError, match='set build = "other"'):
        run_init(repo, "--build", "other")


def test_it_says_what_is_lost_without_a_build(repo):
    make_executorch(repo)
    assert "A change to C++ is then not measured" in run_init(repo)


def test_secrets_are_kept_in_the_settings_and_survive_a_rewrite(repo):
    run_init(repo, "--secret", "HF_TOKEN")
    written = (repo / MEASURER).read_text()
    assert settings_of(repo).github.secrets == ("HF_TOKEN",)
    assert written.count("secrets.HF_TOKEN") == 2
    run_init(repo, "--force")
    assert (repo / MEASURER).read_text() == written
    with pytest.raises(InputError, match=r'set secrets = \["HF_TOKEN", "OTHER"'):
        run_init(repo, "--secret", "OTHER")


@pytest.mark.parametrize("name", ["A }}", "hf-token", "GITHUB_TOKEN", "DRPTE_MODE", "A\n"])
def test_a_secrets_name_is_only_a_name(repo, name):
    with pytest.raises(InputError, match="not a name that a job can be given"):
        run_init(repo, "--secret", name)


def test_a_flow_whose_jobs_can_be_skipped_is_not_required_of_every_pr(repo):
    always = workflow(repo, "test-backend-xnnpack.yml")
    gated = "pull_request\njobs:\n  test:\n    if: contains(needs.files.outputs.all, 'apple')"
    said = run_init(repo, always, workflow(repo, "test-backend-coreml.yml", gated))
    assert settings_of(repo).flows == ("xnnpack",)
    assert "`merge_group`" in said


def test_history_is_offered_and_the_settings_keep_the_choice(repo):
    recorder = repo / ".github/workflows/drpte-history.yml"
    assert "With --history" in run_init(repo)
    assert not recorder.exists()
    with pytest.raises(InputError, match="set history = true"):
        run_init(repo, "--history")
    (repo / SETTINGS_PATH).unlink()
    run_init(repo, "--history")
    recorder.unlink()
    assert "With --history" not in run_init(repo)
    workflow = yaml.safe_load(recorder.read_text())
    assert workflow[True]["workflow_run"]["branches"] == ["trunk"]
    assert [step["uses"] for step in workflow["jobs"]["record"]["steps"]] == [ACTION]
