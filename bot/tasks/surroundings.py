"""What the commands take from the environment and the repository."""

import os
import re
from pathlib import Path

from bot.core.errors import InputError
from bot.github.settings import SETTINGS_PATH, FileSettings, parse_settings

# GitHub's credentials, and the files through which a process commands the Actions runner.
WITHHELD = re.compile(
    r"(GITHUB|GH|GH_ENTERPRISE|DRPTE)_TOKEN|ACTIONS_\w+|INPUT_.+"
    r"|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)"
)
# A git hook sets these, and they would point our scratch repositories at the user's.
GIT_LOCATION = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)")


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "drpte"


def measured_environ() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not WITHHELD.fullmatch(name) and not GIT_LOCATION.fullmatch(name)
    }


def repository_root(folder: Path) -> Path:
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def load_settings(repo: Path) -> FileSettings:
    file = repository_root(repo) / SETTINGS_PATH
    try:
        return parse_settings(file.read_bytes())
    except FileNotFoundError:
        return FileSettings()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
