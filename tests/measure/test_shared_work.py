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


def test_a_head_leaves_no_work_behind(executorch):
    stored = executorch.home / "cache/drpte/programs"
    executorch.drpte("measure", "main", *SELECTION)
    before = set(stored.iterdir())
    # It changes every key and no result, so the base has nothing to confirm.
    head = executorch.commit(append={PASSES: "import torch as _torch\n_torch.ones(1)\n"})
    result = executorch.drpte("run", "main", head, "--flow", "xnnpack", *SELECTION)

    assert (result.report["verdict"], result.run("head").reused_cases) == ("clean", 0)
    assert before and set(stored.iterdir()) == before

    # Nor does a PR's commit that is measured alone, and so is nobody's head.
    executorch.drpte(
        "measure", executorch.commit(append={PASSES: "_X = 1"}, parent=head), *SELECTION
    )
    assert set(stored.iterdir()) == before


def test_a_head_that_rewires_torch_does_not_use_the_bases_work(executorch):
    executorch.drpte("measure", "main", *SELECTION)
    head = executorch.commit(append={PASSES: REWIRES_TORCH})
    result = executorch.drpte("run", "main", head, "--flow", "xnnpack", *SELECTION)
    fresh = executorch.drpte("measure", head, "--fresh", *SELECTION).run("head")

    assert differences(result.run("head"), fresh) == {}
    assert result.cases("head")["test_abs_dtype#0"].delegated == {"aten::neg": 1}


@pytest.mark.parametrize(
    ("patch", "test", "op"),
    [
        ("torch.nn.functional.relu = lambda x, _: x.abs()", "test_relu_dtype", "aten::abs"),
        ("torch.abs = torch.neg", "test_abs_dtype", "aten::neg"),
    ],
)
def test_a_flag_that_turns_on_a_patch_to_torch_is_seen(executorch, patch, test, op):
    patch = f"import torch\nif _FLAG:\n    {patch}\n"
    base, head = (executorch.commit(append={PASSES: f"_FLAG = {on}\n{patch}"}) for on in (0, 1))
    selection = "--flow", "xnnpack", "--suite", "operators", "-k", test
    result = executorch.drpte("run", "--exact", base, head, *selection)
    assert result.cases("head")[f"{test}#0"].delegated == {op: 1}


def test_a_function_that_turns_on_a_patch_to_torch_is_seen(executorch):
    code = """
        import torch
        def _is_on():
            return {}
        def _patch():
            if _is_on():
                torch.abs = torch.neg
        _patch()
    """
    base, head = (executorch.commit(append={PASSES: code.format(on)}) for on in (0, 1))
    selection = "--flow", "xnnpack", "--suite", "operators", "-k", "test_abs_dtype"
    result = executorch.drpte("run", "--exact", base, head, *selection)
    assert result.cases("head")["test_abs_dtype#0"].delegated == {"aten::neg": 1}


def test_a_table_that_gives_torch_a_kernel_is_seen(executorch):
    code = """
        import torch
        class _Early:
            ops = {}
        for _name in _Early.ops:
            getattr(torch.ops.aten, _name).default.py_impl(torch._C.DispatchKey.Autograd)(torch.neg)
    """
    base, head = (executorch.commit(append={PASSES: code.format(ops)}) for ops in ([], ["abs"]))
    selection = "--flow", "xnnpack", "--suite", "operators", "-k", "test_abs_dtype"
    result = executorch.drpte("run", "--exact", base, head, *selection)
    assert result.cases("head")["test_abs_dtype#0"].delegated == {"aten::neg": 1}
