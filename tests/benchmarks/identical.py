"""Checks that two Runs agree on every outcome and PTE digest, which `drpte compare` does not."""

import sys
from pathlib import Path

from bot.formats.run_file import read_run


def results(file):
    cases = read_run(Path(file)).cases
    return {case.id: (case.outcome, case.stage, case.pte and case.pte.digest) for case in cases}


if __name__ == "__main__":
    first, second = map(results, sys.argv[1:])
    different = sorted({case for case, _ in first.items() ^ second.items()})
    programs = sum(bool(digest) for _, _, digest in first.values())
    print(*different, f"{len(first)} cases, {programs} PTEs, {len(different)} differ", sep="\n")
    sys.exit(bool(different))
