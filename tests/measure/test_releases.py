"""Which torch a release gets. uv installs tiny wheels that declare what the real ones do."""

import shutil

import pytest

from tests.measure.sides import write_wheel
from tests.measure.test_indexes import application, index, install  # noqa: F401

pytestmark = pytest.mark.suite

DECLARED = {
    "1.1.0": ["torch>=2.10.0"],
    "1.3.1": ["torch>=2.12.0a0"],
    "1.4.1": [],
    "1.5.1": [],
    "1.6.0": ["torch==2.15.0"],
    "1.7.0": ["torch>=2.17"],
}
TORCHES = "2.10.0 2.12.0 2.12.1 2.13.0 2.14.0 2.14.1 2.15.0 2.15.1 2.16.0 2.17.0 2.18.0"


@pytest.fixture
def public(tmp_path, index):  # noqa: F811
    for name in ("executorch", "torch"):
        shutil.rmtree(tmp_path / "public" / name)
    for version, needs in DECLARED.items():
        write_wheel(tmp_path / "public/executorch", "executorch", version, needs=needs)
    for version in TORCHES.split():
        write_wheel(tmp_path / "public/torch", "torch", version)
    write_wheel(tmp_path / "public/exporter", "exporter", "1", needs=["executorch<1.5"])
    return index


@pytest.mark.parametrize(
    ("requirements", "torch"),
    [
        ("executorch==1.1.0", "2.10.0"),
        ("executorch<1.4\ntorch>=2", "2.12.1"),
        ("executorch==1.4.1", "2.13.0"),
        ("executorch~=1.5.1", "2.14.1"),
        ("executorch==1.6.0", "2.15.0"),
        ("executorch>=1.5", "2.17.0"),
        ("executorch\nexporter", "2.13.0"),
        ("executorch==1.5.1\ntorch==2.14.0", "2.14.0"),
        ("executorch==1.5.1\ntorch==2.16.0", "2.16.0"),
    ],
)
def test_a_release_gets_the_torch_that_it_was_built_for(tmp_path, public, requirements, torch):
    app = application(tmp_path, public, {"requirements.txt": requirements})
    assert install(app).versions["torch"] == torch


def test_a_runtime_that_cannot_be_imported_is_a_gap(tmp_path, public):
    broken = {"executorch/extension/pybindings/portable_lib.py": "raise ImportError('no symbol')"}
    write_wheel(tmp_path / "public/executorch", "executorch", "1.4.1", files=broken)
    script = """
        import torch
        from executorch.exir import to_edge
        program = to_edge(torch.export.export(torch.nn.ReLU(), (torch.randn(2),))).to_executorch()
        open("model.pte", "wb").write(program.buffer)
    """
    settings = 'export = "python export.py"\nruntime = {executorch = "1.4.1"}'
    app = application(tmp_path, public, {".github/drpte.toml": settings, "export.py": script})
    result = app.drpte("run", "main", app.commit(append={"export.py": "EDITED = 1"}))
    (gap,) = result.report["gaps"]
    assert gap["kind"] == "runtime_missing" and "ImportError: no symbol" in gap["detail"]
    assert (result.status, result.findings("will_not_load")) == (3, {})
