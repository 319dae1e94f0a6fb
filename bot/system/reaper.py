"""Ends a process and all that it started. Also runs as a script, after Dr. PTE was killed."""

import contextlib
import os
import sys

import psutil


def end_session(leader: int) -> None:
    members = set()
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader:
                members.add(process)
                # A child can have started a session of its own.
                members.update(process.children(recursive=True))
    for process in members:
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    end_session(int(sys.argv[1]))
