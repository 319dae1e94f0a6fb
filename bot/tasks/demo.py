"""The demo: a repository made from the installed ExecuTorch, and edits with known effects."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from bot.core.errors import InputError
from bot.core.report import Comparison
from bot.measure.env.install import BINARY, Install
from bot.measure.env.overlay import SCHEMA_COPIES
from bot.measure.source.git import GitRepository
from bot.measure.suite.workspace import Tuning
from bot.measure.system.host import Progress
from bot.measure.system.processes import scratch_folder
from bot.tasks.review import open_session, review

DEMO_TESTS = "test_sigmoid_ or test_abs_dtype or test_linear_unbatched or test_relu_dtype"
# The user's git settings are ignored, since they could ask for a signature or run hooks.
GIT_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "drpte demo" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "demo@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


@dataclass(frozen=True)
class Edit:
    summary: str
    path: str
    pattern: str
    replacement: str

    def apply(self, folder: Path) -> None:
        file = folder / self.path
        text = file.read_text(encoding="utf-8") if file.exists() else ""
        edited = re.sub(self.pattern, self.replacement, text)
        if edited == text:
            raise InputError(f"This executorch has another {self.path}. Install the `suite` extra.")
        file.write_text(edited, encoding="utf-8")


EDITS = {
    "sigmoid": Edit(
        "drops sigmoid from XNNPACK's partitioner",
        "backends/xnnpack/partition/config/__init__.py",
        r"(?s)(ALL_PARTITIONER_CONFIGS.*)\n    SigmoidConfig,",
        r"\1",
    ),
    "abs": Edit(
        "lowers abs as a negation", "backends/xnnpack/operators/op_abs.py", "XNNAbs", "XNNNegate"
    ),
    "alignment": Edit(
        "aligns a PTE's segments to 4,096 bytes",
        "exir/capture/_config.py",
        r"(segment_alignment: int = )128",
        r"\g<1>4096",
    ),
}


def review_demo(out: Path | None, progress: Progress) -> tuple[Comparison, Path]:
    with scratch_folder("drpte-demo-") as repo:
        create_repository(repo, Path(sys.executable))
        for edit in EDITS.values():
            edit.apply(repo)
        commit_all(repo, "Make three innocent-looking edits")
        session = open_session(
            repo, suites=["operators"], keyword=DEMO_TESTS, tuning=Tuning(fresh=True)
        )
        return review(session, "HEAD~", "HEAD", out, progress, follows_diff=False)


def create_repository(folder: Path, python: Path) -> None:
    """Laid out as upstream's is: sources at the top, and links to them under src/."""
    install = Install.of(python, {}).require_complete()
    for name in install.files():
        if not BINARY.search(name) and name not in SCHEMA_COPIES and "/" in name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(install.package / name, folder / name)
    names = [each.name for each in folder.iterdir() if (install.package / each.name).is_dir()]
    (folder / "src/executorch").mkdir(parents=True)
    for name in names:
        (folder / "src/executorch" / name).symlink_to(f"../../{name}")
    _repository(folder).git("init", "--quiet", "--initial-branch=main")
    commit_all(folder, f"ExecuTorch {install.versions['executorch']}")


def commit_all(folder: Path, message: str) -> None:
    repository = _repository(folder)
    repository.git("-c", "core.looseCompression=0", "add", "--all")
    repository.git("-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "-qm", message)


def _repository(folder: Path) -> GitRepository:
    return GitRepository(folder, {**GIT_VARIABLES, "PATH": os.pathsep.join(os.get_exec_path())})
