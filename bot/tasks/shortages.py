"""Turns a lack of memory, room or permission into an error that names its cure."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.core.errors import InputError
from bot.tasks.surroundings import cache_dir

MORE_MEMORY = "Free some memory, lower --jobs, or take fewer flows at a time."
CURES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Make room on the disk."),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Check the permissions."),
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), "Raise `ulimit -n`, or lower --jobs."),
    errno.ENOMEM: MORE_MEMORY,
}

log = logging.getLogger(__name__)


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
