import pytest

from bot.core.run import Selection
from bot.diff.native import areas_used_by, native_area
from bot.system.host import GIB, jobs_for


@pytest.mark.parametrize(
    ("path", "area"),
    [
        ("runtime/executor/method.cpp", "core"),
        ("kernels/portable/functions.yaml", "core"),
        ("codegen/gen.py", "core"),
        ("schema/program.fbs", "core"),
        ("tools/cmake/preset/pybind.cmake", "core"),
        ("extension/llm/custom_ops/op_sdpa.cpp", "core"),
        ("torch_pin.py", "core"),
        ("backends/xnnpack/runtime/XNNCompiler.cpp", "xnnpack"),
        ("backends/vulkan/runtime/graph/ops/glsl/add.glsl", "vulkan"),
        ("backends/arm/scripts/overview.md.in", None),
        ("backends/xnnpack/partition/xnnpack_partitioner.py", None),
        ("kernels/test/op_add_test.cpp", None),
        ("extension/android/jni/jni_layer.cpp", None),
        ("examples/models/llama/main.cpp", None),
        ("runtime/core/targets.bzl", None),
    ],
)
def test_native_area(path, area):
    assert native_area(path, "100644") == area


@pytest.mark.parametrize(
    ("flow", "areas"),
    [
        ("portable", ["core"]),
        ("xnnpack_static_int8_per_channel", ["core", "xnnpack"]),
        ("qnn_8a8w", ["core", "qualcomm"]),
        ("ours", ["core", "qualcomm", "xnnpack"]),
    ],
)
def test_what_bears_on_a_flow(flow, areas):
    assert sorted(areas_used_by(["core", "qualcomm", "xnnpack"], [flow])) == areas


def test_workers_fit_in_memory():
    operators, models = Selection(suites=("operators",)), Selection(suites=("models",))
    assert jobs_for(4, 64 * GIB, operators) == 4
    assert jobs_for(64, 10 * GIB, operators) == 8
    assert jobs_for(64, 10 * GIB, models) == 2
    assert jobs_for(64, GIB, models) == 1
