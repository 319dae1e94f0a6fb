"""Every path that the API takes may be text."""

import pytest

from bot import api
from tests.scratch import copying_application, tiny_program


@pytest.fixture
def program(tmp_path):
    (tmp_path / "model.pte").write_bytes(tiny_program())
    return str(tmp_path / "model.pte")


def test_a_program(program):
    assert api.read_pte(program).size == len(tiny_program())
    assert api.load(program).cases[0].pte == api.read_pte(program)


@pytest.mark.parametrize("data_files", ["absent.ptd", ["absent.ptd"]])
def test_data_files(program, data_files):
    with pytest.raises(api.InputError, match=r"Cannot read absent\.ptd"):
        api.read_pte(program, data_files)


@pytest.mark.suite
def test_one_suite_is_not_a_list_of_letters(tmp_path):
    app = copying_application(tmp_path)
    with pytest.raises(api.InputError, match="no suite 'absent'"):
        api.measure("main", repo=str(app.root), suites="./absent/")
