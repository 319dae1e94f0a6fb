"""Whose libraries a run sizes, on real wheels with next to nothing in them."""

import zipfile

import pytest

from tests.formats.test_native import library
from tests.measure.sides import write_wheel
from tests.programs import needs
from tests.scratch import Scratch

pytestmark = needs("c++")
LIBRARY = "executorch/extension/llm/libcustom_ops_aot_lib.so"


@pytest.fixture
def app(tmp_path):
    wheels = tmp_path / "wheels"
    for version, flags in (("1.4.0", ()), ("1.5.1", ("-DTABLE",))):
        write_wheel(wheels, "executorch", version)
        with zipfile.ZipFile(next(wheels.glob(f"executorch-{version}-*")), "a") as wheel:
            wheel.write(library(tmp_path / version, *flags), LIBRARY)
    for release in ("torch 2.13.0", "torch 2.14.1", "torchvision 0.29.1", "pytest 9"):
        write_wheel(wheels, *release.split())
    files = {
        "requirements.txt": "executorch==1.4.0",
        ".github/drpte.toml": 'export = "cc -shared op.c -o op.so"\nbinaries = ["op.so"]',
        "op.c": "int op = 1;",
    }
    app = Scratch.application(tmp_path, files)
    (wheels / "index").mkdir()
    app.environ = {k: v for k, v in app.environ.items() if not k.startswith("UV_")}
    app.environ |= {"UV_FIND_LINKS": str(wheels), "UV_DEFAULT_INDEX": (wheels / "index").as_uri()}
    return app


def test_an_application_is_judged_only_by_what_it_ships(app):
    result = app.drpte("run", "main", app.commit({"requirements.txt": "executorch==1.5.1"}))
    assert result.run("base").environment.executorch == "1.4.0"
    assert not result.findings("binary_grew")
    assert list(result.run("head").binaries) == ["op.so"]


def test_two_releases_are_judged_by_their_libraries(app):
    result = app.drpte("run", "executorch==1.4.0", "executorch==1.5.1")
    assert list(result.findings("binary_grew")) == [f"{LIBRARY}#0"], result.output
    assert result.run("head").binaries[LIBRARY].in_wheel


def test_what_an_application_builds_in_a_folder_named_executorch_is_its_own(app):
    export = "mkdir -p executorch; for c in *.c; do cc -shared $c -o executorch/$c.so; done"
    files = {".github/drpte.toml": f'export = "{export}"\nbinaries = ["*.so"]'}
    base, head = app.commit(files), app.commit(files | {"new.c": "char table[9000] = {1};"})
    result = app.drpte("run", base, head, "--exact")
    assert list(result.findings("binary_grew")) == ["executorch/new.c.so#0"], result.output
    assert not any(each.in_wheel for each in result.run("head").binaries.values())
