"""Edits that reach further than their own file, judged from the text alone."""

import pytest

from bot.core.callers import IMPORTING, callers_from
from bot.core.run import Reads
from bot.measure.reuse.impact import plan_reuse
from tests.builders import case, run
from tests.scratch import Scratch

TEST = "import torch\n\nWIDTH = 4\n\ndef helper(): pass\n\ndef test_it(): pass\n"
ACTS = "from impl import Plain, Swish\n"


def plan(home, files, edits):
    app = Scratch.application(home, files)
    tests = {path: path for path in files if "test_" in path}
    callers = callers_from({f"{path}::": [IMPORTING] for path in files.keys() - tests})
    reads = Reads(tuple(files), tests=tests, callers=callers)
    base = run(case(), reads=reads, ran=dict.fromkeys(files, ("",)))
    return plan_reuse(base, *map(app.repository.commit, ("main", app.commit(edits))))


@pytest.mark.parametrize(
    ("old", "new", "is_local"),
    [
        (TEST, TEST.replace("it(): pass", "it(): assert WIDTH"), True),
        (TEST, TEST.replace("4", "5").replace("import torch", ""), True),
        (TEST + "helper()", TEST.replace("it(): pass", "it(): 1") + "helper()", True),
        (TEST, TEST + "torch.set_default_dtype(torch.float64)", False),
        (TEST, TEST + "torch.backends.mkldnn.enabled = False", False),
        (TEST + "helper()", TEST.replace("helper(): pass", "helper(): seed()") + "helper()", False),
        (TEST, TEST + "class TestA:\n  torch.set_grad_enabled(False)\n  def test_a(_): 1", False),
        (TEST, TEST + "class TestA:\n  WIDTH = 4\n  def test_a(_): 1", True),
        (TEST, TEST + "@torch.library.custom_op('a::b')\ndef op(): pass", False),
    ],
)
def test_a_test_file_shares_its_process_with_the_others(tmp_path, old, new, is_local):
    reuse = plan(tmp_path, {"test_a.py": old}, {"test_a.py": new})
    assert (reuse and (reuse.stale, reuse.changes_import)) == (
        ({"test_a.py"}, True) if is_local else None
    )


def test_a_file_of_the_same_name_can_import_it(tmp_path):
    files = {"a/test_x.py": TEST, "b/test_x.py": "from a.test_x import helper"}
    assert plan(tmp_path, files, {"a/test_x.py": TEST.replace("helper()", "helper(x)")}) is None


@pytest.mark.parametrize(
    ("user", "is_reused"),
    [
        ("import acts; acts.Plain", True),
        ("import acts; getattr(acts, kind)", False),
        ("import acts; inspect.getmembers(acts)", False),
        ("build('Swish')", False),
    ],
)
def test_a_name_that_goes_can_be_looked_up_as_text(tmp_path, user, is_reused):
    files = {"acts.py": ACTS, "user.py": user}
    assert bool(plan(tmp_path, files, {"acts.py": ACTS.replace(", Swish", "")})) == is_reused
