"""Records in real git repositories, for commits that are only names."""

import hashlib
import os

from bot.core.run import Run
from bot.history.branch import DataBranch, bare_repository
from bot.history.commits import Logged
from bot.history.entries import Snapshot
from bot.history.timeline import timeline_of
from tests.builders import bare, case, run

DAY, START = 86400, 1_780_000_000


def sha(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def line_of(count, seconds_apart=DAY, subject="Change {}"):
    return [Logged(sha(n), START + n * seconds_apart, subject.format(n), ()) for n in range(count)]


def new_branch(folder, url="", **fields):
    return DataBranch(bare_repository(folder, os.environ), url, **fields)


def snapshot(number, *cases, **fields):
    return Snapshot.of(run(*cases, commit=sha(number), **fields))


def recorded(folder, runs, **line):
    """Each of `runs` is a commit's cases, or its Run, or None for a commit with no entry."""
    branch = new_branch(folder)
    for number, each in enumerate(runs):
        if each is not None:
            made = Snapshot.of(each if isinstance(each, Run) else run(*each))
            branch.add(Snapshot(sha(number), made.conditions, made.readings))
    return timeline_of(branch.read(), line_of(len(runs), **line))


def broken_export():
    """The Runs of an application whose export fails on two commits, and whose model then grows."""
    command = bare(
        test="export command", flow="", outcome="failed", stage="collect", error="KeyError: 'dim'"
    )
    old, new = (case(test="model.pte", flow="export", size=size) for size in (2000, 9000))
    return [[old], [command], [command], [new], [new]]
