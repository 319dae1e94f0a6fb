"""What `inspect` says of tensors, signatures and linking, from real files alone."""

import json
import shutil
import subprocess

import pytest

from bot.core.errors import InputError
from bot.formats.kernel_list import parse_kernel_list
from bot.tasks.files import inspect_file, inspect_paths
from tests.scratch import DRPTE


def tensors(exported, name):
    found = inspect_file(exported / name / "model.pte").pte.tensors
    return sorted((each.dtype, each.shape, each.size, each.name or each.user) for each in found)


@pytest.mark.suite
class TestRealFiles:
    def test_tensors_add_up_to_the_weights(self, exported):
        inspections = inspect_paths(sorted(exported.glob("*/model.*pte")))
        assert len(inspections) > 12
        for pte in (each.pte for each in inspections):
            assert sum(each.size for each in pte.tensors) == pte.parts.get("weights", 0)

    @pytest.mark.parametrize(
        ("name", "expected"),
        [
            ("twins", ("float32", (256, 256), 262_144, "XNNPACK FullyConnected")),
            ("vulkan", ("float32", (256, 256), 262_144, "Vulkan aten.linear")),
            ("quantized", ("int8", (256, 256), 65_536, "XNNPACK FullyConnected")),
            ("quantized", ("float32", (256,), 1024, "XNNPACK FullyConnected scales")),
            ("portable", ("float32", (3,), 12, "aten::addmm")),
            ("external", ("float32", (3, 5), 60, "linear.weight")),
            ("tagged", ("float32", (3, 5), 60, "XNNPACK FullyConnected")),
            ("twice", ("", None, 262_144, "_again")),
        ],
    )
    def test_what_a_bare_file_tells(self, exported, name, expected):
        found = tensors(exported, name)
        assert any(each[:3] == expected[:3] and each[3].endswith(expected[3]) for each in found), (
            found
        )

    def test_a_blob_of_an_unknown_form_leaves_its_weights_not_known(self, exported, tmp_path):
        content = (exported / "twins/model.pte").read_bytes()
        (tmp_path / "model.pte").write_bytes(content.replace(b"XH00", b"XH77"))
        printed = inspect(tmp_path / "model.pte")
        assert "not known" in printed and "263,168" in printed

    def test_signatures_and_data_files(self, exported):
        methods = inspect_file(exported / "methods/model.pte").pte.methods
        words = [[slot.words for slot in each.inputs + each.outputs] for each in methods.values()]
        assert words == [["float32[1, 5]", "float32[1, 3]"], ["float32[8, 5]", "float32[8, 3]"]]
        assert list(inspect_file(exported / "tagged/model.pte").pte.data_files) == ["tagged.ptd"]

    def test_a_folder_gives_one_list_to_link(self, exported, tmp_path):
        for name in ("tagged", "vulkan", "portable"):
            shutil.copytree(exported / name, tmp_path / name)
        whole = json.loads(inspect(tmp_path, "--format", "json"))
        assert whole["size"] == sum(file.stat().st_size for file in tmp_path.glob("*/*"))
        assert whole["backends"] == ["VulkanBackend", "XnnpackBackend"]
        assert {"aten::addmm.out", "aten::cumsum.out"} <= {*whole["kernels"]}
        assert f"-DEXECUTORCH_SELECT_OPS_LIST={','.join(whole['kernels'])}\n" in inspect(tmp_path)
        (tmp_path / "tagged/tagged.ptd").unlink()
        assert "External weights are not counted" in inspect(tmp_path)

    def test_advice_comes_near_the_real_saving(self, exported):
        def size(name):
            return (exported / name / "model.pte").stat().st_size

        for name, kind in (("twice", "duplicate"), ("aligned", "padding")):
            [advice] = inspect_file(exported / name / "model.pte").advice
            assert advice.kind == kind
            assert advice.saves == pytest.approx(size(name) - size("twins"), rel=0.05)


def inspect(*arguments):
    return subprocess.run(
        [DRPTE, "inspect", *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no"):
        inspect_paths([tmp_path])


@pytest.mark.parametrize(
    "text",
    [
        "aten::add.out,my::op.out",
        "# aten::mul.out\r\naten::add.out\r\n\r\n my::op.out ",
        'set(EXECUTORCH_SELECT_OPS_LIST "aten::add.out;my::op.out")',
        "- op: add.out\n  kernels:\n  - kernel_name: torch::add_out\n- func: my::op.out(Tensor x)",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_kernels_in_any_form(text, encoding):
    assert parse_kernel_list(text.encode(encoding), "ops") == ("aten::add.out", "my::op.out")


def test_a_file_with_no_kernel_in_it_is_refused():
    with pytest.raises(InputError, match="names no kernel"):
        parse_kernel_list(b"add, mul", "ops")
