"""Real repositories to measure, and the real command to measure them with."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import flatbuffers

from bot.diff.git import GitRepository
from bot.formats.run_file import read_run
from bot.tasks.demo import GIT_VARIABLES, Edit, commit_all

DRPTE = str(Path(sys.executable).with_name("drpte"))

TWIN_WEIGHTS = [
    Edit(
        "names each weight apart",
        "backends/xnnpack/operators/node_visitor.py",
        r"named_key = sha256_hash.hexdigest\(\)",
        "named_key = tensor.name + sha256_hash.hexdigest()",
    ),
    Edit(
        "stops matching equal weights",
        "exir/_serialize/_named_data_store.py",
        "if candidates is not None:",
        "if False:",
    ),
]
ABS_IN_ITS_BODY = Edit(
    "lowers abs as a negation, and changes no import",
    "backends/xnnpack/operators/op_abs.py",
    r"(?s)(        ser_node = .*)XNNAbs",
    r"        from ..serialization.xnnpack_graph_schema import XNNNegate\n\1XNNNegate",
)
NO_BATCH_NORM_FUSION = Edit(
    "drops a fusion", "backends/xnnpack/_passes/__init__.py", r"\n +FuseBatchNormPass,", ""
)
NO_VULKAN_SELECT = Edit(
    "unregisters select",
    "backends/vulkan/op_registry.py",
    r"@update_features\(exir_ops.edge.aten.select_copy.int\)\n",
    "",
)


@dataclass
class Result:
    status: int
    output: str
    out: Path

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @property
    def comment(self):
        return (self.out / "comment.md").read_text()

    def script(self, kind):
        """The text of the one repro script for this kind of finding, which the comment names."""
        [file] = self.out.glob(f"repro/{kind}_*.py")
        assert f"repro/{file.name}" in self.comment
        return file.read_text()

    def run(self, side):
        return read_run(self.out / f"{side}.json")

    def cases(self, side):
        return {short(case.id): case for case in self.run(side).cases}

    def findings(self, kind):
        return {short(f["case"]): f for f in self.report["findings"] if f["kind"] == kind}


def short(case_id):
    """test_x#0, for path::test_x[flow]#0."""
    test, _, index = case_id.rpartition("::")[2].partition("#")
    return f"{test.partition('[')[0]}#{index}" if index else case_id


class Scratch:
    launcher = ()  # a command that starts drpte

    def __init__(self, root, home):
        self.root, self.home = root, home
        self.environ = {**os.environ, **GIT_VARIABLES, "XDG_CACHE_HOME": str(home / "cache")}
        self.repository = GitRepository(root, self.environ)

    @classmethod
    def application(cls, home, files):
        scratch = cls(home / "app", home)
        scratch.root.mkdir()
        scratch.git("init", "-qb", "main")
        scratch.commit(files, parent=None)
        return scratch

    def git(self, *arguments):
        return self.repository.git(*arguments).decode().strip()

    def commit(self, files=(), edits=(), append=(), parent="main"):
        """A file whose text is None is deleted. Returns the new commit."""
        if parent:
            self.git("checkout", "-q", "--detach", parent)
        for name, text in dict(files).items():
            file = self.root / name
            if text is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(textwrap.dedent(text))
        for name, text in dict(append).items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.root / name).open("a") as file:
                file.write(textwrap.dedent(text))
        for edit in edits:
            edit.apply(self.root)
        commit_all(self.root, "A change")
        return self.git("rev-parse", "HEAD")

    def drpte(self, *arguments, **variables):
        out = self.home / f"out-{len(list(self.home.glob('out-*')))}"
        out.mkdir()
        place = ["--out", out] if arguments[0] == "run" else ["-o", out / "head.json"]
        result = subprocess.run(
            [*self.launcher, DRPTE, *map(str, [*arguments, *place])],
            cwd=self.root,
            env={**self.environ, **variables},
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in result.stderr, result.stderr
        return Result(result.returncode, result.stdout + result.stderr, out)


def tiny_program(weight_bytes=4):
    """A valid PTE with one empty method, made without torch."""
    builder = flatbuffers.Builder()

    def table(fields):
        builder.StartObject(3)
        for number, offset in fields.items():
            builder.PrependUOffsetTRelativeSlot(number, offset, 0)
        return builder.EndObject()

    def vector(*offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    buffers = [table({0: builder.CreateByteVector(bytes(size))}) for size in (0, weight_bytes)]
    plans = vector(table({0: builder.CreateString("forward")}))
    builder.Finish(table({1: plans, 2: vector(*buffers)}), b"ET12")
    return bytes(builder.Output())


def copying_application(home):
    """Its export copies `model.bin`, so a whole `drpte run` needs no torch."""
    app = Scratch.application(home, {".github/drpte.toml": 'export = "cp model.bin model.pte"'})
    (app.root / "model.bin").write_bytes(tiny_program())
    commit_all(app.root, "Add the model")
    return app
