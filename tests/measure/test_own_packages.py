"""A team's package that is also installed must not stand in for the commit's copy."""

import shutil

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

FILES = {
    ".github/drpte.toml": 'export = "python export.py"',
    "pyproject.toml": '[project]\nname = "Shop-Models"',
    "export.py": "import shutil, shop\nshutil.copy(shop.MODEL, 'a.pte')",
}


def application(home, exported, folder):
    """The package is installed from nowhere that drpte knows, as from a wheel."""
    app = Scratch.application(
        home, FILES | {f"{folder}/__init__.py": f"MODEL = '{home}/small.pte'"}
    )
    site = home / "site-packages"
    shutil.copytree(app.root / folder, site / "shop")
    (site / "shop_models-1.dist-info").mkdir()
    (site / "shop_models-1.dist-info/METADATA").write_text("Name: shop-models\nVersion: 1\n")
    (site / "shop_models-1.dist-info/top_level.txt").write_text("shop\n")
    shutil.copy(exported / "bare/model.pte", home / "small.pte")
    shutil.copy(exported / "twins/model.pte", home / "large.pte")
    app.environ |= {"PYTHONPATH": str(site)}
    return app, app.commit({f"{folder}/__init__.py": f"MODEL = '{home}/large.pte'"})


def test_the_commits_copy_is_found_by_its_projects_name(tmp_path, exported):
    app, head = application(tmp_path, exported, "ml/python/shop")
    assert app.drpte("run", "main", head).findings("size_grew").keys() == {"a.pte#0"}


def test_an_export_that_imports_the_installed_copy_is_a_gap(tmp_path, exported):
    app, head = application(tmp_path, exported, "lib")
    assert {gap["kind"] for gap in app.drpte("run", "main", head).report["gaps"]} == {"wrong_tree"}


def test_an_export_is_never_taken_from_the_cache(tmp_path, exported):
    app, head = application(tmp_path, exported, "shop")
    shutil.copy(tmp_path / "large.pte", tmp_path / "small.pte")
    assert app.drpte("run", "main", head).status == 0
    shutil.copy(exported / "bare/model.pte", tmp_path / "small.pte")
    assert app.drpte("run", "main", head).status == 1
