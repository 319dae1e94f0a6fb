"""Counts the commits of ExecuTorch whose product code the default choice reaches.

Usage: python -m tests.benchmarks.reach CHECKOUT RUN [COMMITS]. RUN is any Run of the default flow,
which says what that flow imports.
"""

import os
import sys
from collections import Counter
from pathlib import Path

from bot.core.settings import Settings
from bot.diff.choice import choose
from bot.diff.git import GitRepository
from bot.diff.native import areas_used_by, native_area
from bot.diff.paths import kind_of
from bot.formats.run_file import read_run

BUILT = Settings(build="any")


def how_reached(path, imported):
    if imported.has_run(path, ""):
        return "imported by the default flow"
    if (area := native_area(path, "")) and areas_used_by([area], BUILT.flows):
        return "built into the default flow"
    added = choose(BUILT.selection(), BUILT, [path]).selection
    return "an added flow" if added.optional else "added tests" if added.tests else ""


def main(checkout, run, count="300"):
    repository, imported = GitRepository(Path(checkout), os.environ), read_run(Path(run)).usage
    ways, missed = Counter(), Counter()
    for commit in repository.text("rev-list", "--first-parent", "-n", count, "HEAD").split():
        paths = repository.text("diff-tree", "-r", "--name-only", f"{commit}^", commit).splitlines()
        if product := [path for path in paths if kind_of(path) == "product"]:
            way = max(how_reached(path, imported) for path in product)
            ways[way or "not reached"] += 1
            missed["/".join(product[0].split("/")[:2])] += not way
    reached = ways.total() - ways["not reached"]
    print(f"{reached} of {ways.total()} ({reached / ways.total():.0%})", dict(ways))
    print("Not reached:", dict((+missed).most_common()))


if __name__ == "__main__":
    main(*sys.argv[1:])
