"""The suite `llm`, on a copy of the installed ExecuTorch."""

import pytest

from bot.core.compare.comparison import compare
from bot.core.settings import Settings
from bot.tasks.demo import Edit

pytestmark = pytest.mark.suite

LLAMA = "examples/models/llama"
CACHE_AT_THE_START = Edit("", f"{LLAMA}/attention.py", r"(k_cache\.device\)) \+ start_pos", r"\1")
# ExecuTorch's own eager model is as wrong, with a cache or without one.
ROPE_TURNS_BACK = Edit("", f"{LLAMA}/rope.py", r"freqs_sin = torch\.sin", "freqs_sin = -torch.sin")
RENAMED_OPTION = Edit("", "extension/llm/export/config/llm_config.py", "extended_ops:", "all_ops:")


@pytest.fixture(scope="module")
def trunk(executorch):
    flows = ("--flow", "xnnpack", "--flow", "vulkan")
    return executorch.drpte("measure", "main", "--suite", "llm", *flows).run("head")


def test_each_recipe_is_exported_once_and_has_its_facts(trunk):
    found = {case.test_id.short: (case.outcome, case.precision) for case in trunk.cases}
    assert found == {
        "test_llama[float32]": ("lowered", "float32"),
        "test_llama[bfloat16]": ("lowered", "bfloat16"),
        "test_llama[8da4w]": ("lowered", "int4"),
        "test_llama[custom_sdpa]": ("lowered", "float32"),
    }
    assert len(trunk.cases) == 4
    assert all(case.delegated and case.pte.planned_memory for case in trunk.cases)


def test_the_models_own_code_counts_as_run_though_dynamo_traces_it(trunk):
    assert trunk.usage.has_run(f"{LLAMA}/norm.py", "RMSNorm._norm")
    assert trunk.usage.has_run(f"{LLAMA}/source_transformation/sdpa.py", "SDPACustom.forward")


def test_a_pr_that_breaks_the_cache_gets_the_suite_and_fails_its_loosest_recipe(executorch):
    base = executorch.commit({".github/drpte.toml": 'reruns = 0\nsuites = ["composites"]'})
    head = executorch.commit(edits=[CACHE_AT_THE_START], parent=base)
    result = executorch.drpte("run", base, head, "-k", "test_llama and 8da4w")
    assert result.findings("new_failure").keys() == {"test_llama#1"}, result.output
    assert "wrong logits after the cached tokens" in result.comment
    assert result.script("new_failure").endswith("check('8da4w')\n")


def test_a_wrong_rope_fails(executorch):
    head = executorch.commit({".github/drpte.toml": "reruns = 0"}, [ROPE_TURNS_BACK])
    result = executorch.drpte("measure", head, "--suite", "llm", "-k", "bfloat16")
    assert "wrong logits after the prompt" in result.run("head").cases[-1].error


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"edits": [RENAMED_OPTION]}, "backend.xnnpack.extended_ops"),
        ({"files": {"extension/llm/export/export_llm.py": None}}, "there is no module"),
    ],
)
def test_another_interface_is_a_gap_and_no_failure(executorch, trunk, change, reason):
    head = executorch.drpte("measure", executorch.commit(**change), "--suite", "llm").run("head")
    report = compare(trunk, head, Settings()).report
    assert (report.verdict, report.findings) == ("inconclusive", ())
    assert [(gap.kind, reason in gap.detail) for gap in report.gaps] == [("other_interface", True)]
