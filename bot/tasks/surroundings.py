"""What the tasks take from the machine and the repository, and the errors when it is lacking."""

import errno
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.core.errors import InputError
from bot.github.settings import SETTINGS_PATH, FileSettings, parse_settings

MORE_MEMORY = "Free some memory, lower --jobs, or take fewer flows at a time."
CURES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Make room on the disk."),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Check the permissions."),
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), "Raise `ulimit -n`, or lower --jobs."),
    errno.ENOMEM: MORE_MEMORY,
}

log = logging.getLogger(__name__)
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


@contextmanager
def explaining_shortages() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        log.debug("out of memory", exc_info=True)
        raise InputError(f"Out of memory. {MORE_MEMORY}") from None
    except OSError as error:
        cure = CURES.get(error.errno or 0)
        if Path(str(error.filename)).is_relative_to(cache_dir()):
            cure = "Set XDG_CACHE_HOME to a folder that you can write in."
        if not cure:
            raise
        log.debug("the system refused", exc_info=True)
        place = f"Cannot use {error.filename}: " if error.filename else ""
        raise InputError(f"{place}{error.strerror}. {cure}") from None
