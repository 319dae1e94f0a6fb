"""The parts of a test's id, as in `operators/test_add.py::TestAdd::test_add[xnnpack-float32]`."""

from typing import NamedTuple

EXPORT_FLOW = "export"
FILES_FLOW = "files"  # of programs that were given as files
EXPORT_COMMAND = "export command"  # the case that stands for all its files when it fails
DIRECT_FLOW = "direct"  # of a test that calls ExecuTorch itself, with no `test_runner`
HISTORY_BRANCH = "drpte-history"
SCRIPTS = "repro"  # the folder of repro scripts, beside the Runs
WORKING_TREE = "working tree"  # the label of a Run of uncommitted edits


class TestId(NamedTuple):
    """The id of an exported file, or of a file that was not collected, has no name."""

    file: str
    name: str  # with its class and its parameters

    @classmethod
    def parse(cls, text: str) -> "TestId":
        file, _, name = text.partition("::")
        return cls(file, name)

    @property
    def short(self) -> str:
        """The name with its parameters and without its class, or else the file."""
        function, bracket, parameters = (self.name or self.file).partition("[")
        return function.rpartition("::")[2] + bracket + parameters

    @property
    def function(self) -> str:
        return self.short.partition("[")[0]
