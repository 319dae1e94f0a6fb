"""The demo: a copy of the installed ExecuTorch and a small app, with harmful PRs."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from bot.core.errors import InputError
from bot.core.report import Comparison
from bot.core.run import SEARCH_SUITE
from bot.diff.git import GitRepository
from bot.measure.env.install import BINARY, Install
from bot.measure.env.overlay import SCHEMA_COPIES
from bot.measure.side.workspace import Tuning
from bot.system.host import Progress
from bot.system.processes import scratch_folder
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
# Every slope in the suites lies within these limits.
SLOPE_EDIT = Edit(
    "keeps a leaky ReLU's slope between 0 and 1, which no case of the suites can notice",
    "backends/xnnpack/operators/op_leaky_relu.py",
    "negative_slope=negative_slope",
    "negative_slope=min(max(negative_slope, 0.0), 1.0)",
)
APP_EDITS = (
    Edit("gives the classifier another activation", "export.py", r"\.relu\(\)", ".atan()"),
    Edit("gives the tagger more words", "export.py", r"Embedding\(2000", "Embedding(3000"),
    Edit("halves the tagger's longest input", "export.py", "max=128", "max=64"),
)


def review_executorch(out: Path | None, progress: Progress) -> tuple[Comparison, Path]:
    with scratch_folder("drpte-demo-") as repo:
        create_repository(repo, Path(sys.executable))
        _commit_edits(repo, EDITS.values())
        session = open_session(
            repo, suites=["operators"], keyword=DEMO_TESTS, tuning=Tuning(fresh=True)
        )
        return review(session, "HEAD~", "HEAD", out, progress, follows_diff=False)


def review_by_search(out: Path | None, progress: Progress) -> tuple[Comparison, Path]:
    with scratch_folder("drpte-demo-") as repo:
        create_repository(repo, Path(sys.executable))
        _commit_edits(repo, [SLOPE_EDIT])
        tuning = Tuning(fresh=True, ends_at_a_finding=True)
        session = open_session(repo, suites=[SEARCH_SUITE], tuning=tuning)
        return review(session, "HEAD~", "HEAD", out, progress, follows_diff=False)


def review_app(out: Path | None, progress: Progress) -> tuple[Comparison, Path]:
    with scratch_folder("drpte-demo-") as repo:
        (repo / "export.py").write_bytes((files("bot.templates") / "demo/export.py").read_bytes())
        (repo / ".github").mkdir()
        (repo / ".github/drpte.toml").write_text('export = "python export.py"\n', encoding="utf-8")
        _start_history(repo, "Export two models")
        _commit_edits(repo, APP_EDITS)
        return review(open_session(repo), "HEAD~", "HEAD", out, progress)


def _commit_edits(repo: Path, edits: Iterable[Edit]) -> None:
    for edit in edits:
        edit.apply(repo)
    commit_all(repo, "Make innocent-looking edits")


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
    _start_history(folder, f"ExecuTorch {install.versions['executorch']}")


def _start_history(folder: Path, message: str) -> None:
    _repository(folder).git("init", "--quiet", "--initial-branch=main")
    commit_all(folder, message)


def commit_all(folder: Path, message: str) -> None:
    repository = _repository(folder)
    repository.git("-c", "core.looseCompression=0", "add", "--all")
    repository.git("-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "-qm", message)


def _repository(folder: Path) -> GitRepository:
    return GitRepository(folder, {**GIT_VARIABLES, "PATH": os.pathsep.join(os.get_exec_path())})
