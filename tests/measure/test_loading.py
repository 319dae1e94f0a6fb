"""A program is loaded as apps load it, by its path."""

import os
from pathlib import Path

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

EXPORT = """
    import os, torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    last = torch.nn.PReLU(4) if os.path.exists("edited") else torch.nn.ReLU()
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 4, 1), last)
    program = torch.export.export(model, (torch.randn(1, 2, 8, 8),))
    edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    edge.to_executorch().save("net.pte")
"""


def test_the_runtime_maps_the_file_itself(exported):
    from bot.probe.player.loading import Loadable
    from bot.probe.protocol import Kit

    file = exported / "twins/model.pte"
    module = Loadable(Kit(str(file), 0, file.stat().st_size, [], {}, [], [])).module()
    assert module.method_names() and str(file) in Path("/proc/self/maps").read_text()


@pytest.mark.skipif(
    not os.environ.get("DRPTE_REAL_RELEASES"), reason="it installs executorch 1.4.0"
)
def test_a_release_that_reads_weights_after_it_has_freed_them(tmp_path):
    settings = 'export = "python export.py"\nruntime = {executorch = "1.4.0"}'
    app = Scratch.application(tmp_path, {".github/drpte.toml": settings, "export.py": EXPORT})
    result = app.drpte("run", "main", app.commit({"edited": ""}))
    assert result.cases("base")["net.pte#0"].release_refusal == ""
    assert "crashed" in result.findings("will_not_load")["net.pte#0"]["detail"]
