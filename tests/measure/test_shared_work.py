"""A side may use what torch computed for another, and no answer changes."""

import pytest

from tests.benchmarks.identical import differences

pytestmark = pytest.mark.suite

SELECTION = "--suite", "operators", "-k", "test_abs_dtype or test_linear_unbatched"
PASSES = "backends/xnnpack/_passes/__init__.py"
# No function of the commit runs inside torch, and nothing but torch is changed.
REWIRES_TORCH = """
    import torch as _torch
    _torch.abs = _torch.neg
"""


def test_a_head_uses_the_bases_work_and_leaves_none_behind(executorch):
    stored = executorch.home / "cache/drpte/programs"
    executorch.drpte("measure", "main", *SELECTION)
    before = set(stored.iterdir())
    head = executorch.commit(append={PASSES: REWIRES_TORCH})
    result = executorch.drpte("run", "main", head, "--flow", "xnnpack", *SELECTION)
    fresh = executorch.drpte("measure", head, "--fresh", *SELECTION).run("head")

    assert before and set(stored.iterdir()) == before
    assert differences(result.run("head"), fresh) == {}
    assert result.cases("head")["test_abs_dtype#0"].delegated == {"aten::neg": 1}
