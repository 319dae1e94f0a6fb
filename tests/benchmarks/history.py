"""The record of 10,000 generated commits of 5,000 cases: python -m tests.benchmarks.history"""

import os
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from bot.core.settings import Thresholds
from bot.history.branch import REF
from bot.history.entries import HISTORY_FORMAT, Chapter, Conditions, Reading, Snapshot, StoredEntry
from bot.history.ledger import CHAPTER_LENGTH, ENTRIES, SPARES, entry_path
from bot.history.overview import Overview
from bot.history.page import render_history
from bot.history.timeline import timeline_of
from tests.history.records import line_of, new_branch, sha
from tests.report.conftest import CHROMIUM_FLAGS

COMMITS, CASES = 10_000, 5_000
FLOWS = ("xnnpack", "xnnpack_static_int8_per_channel", "vulkan", "coreml", "portable")
CONDITIONS = Conditions("torch 2.14.1, executorch 1.5.1")
SUBJECT = "Fix the partitioner's check of an op that has default arguments (#{})"


def first_readings(chance):
    readings = {}
    for n in range(CASES):
        flow, op = FLOWS[n % len(FLOWS)], f"operator{n // 60}"
        name = f"operators/test_{op}.py::test_{op}_variant_{n // 10}[{flow}]#{n // 5 % 2}"
        size = int(10 ** chance.uniform(3, 7))
        readings[flow, name] = Reading("passed", size, chance.randint(1, 99), 1, f"{n:04x}")
    return dict(sorted(readings.items()))


def changes_of_a_commit(chance, readings):
    """1 in 200 moves every size, 1 in 7 moves up to 60 cases, and 1 in 10 flips an outcome."""
    count = (
        CASES if chance.random() < 1 / 200 else chance.randint(1, 60) * (chance.random() < 1 / 7)
    )
    changes = {}
    for n in chance.sample(range(CASES), count):
        old, moved = readings[n], chance.random() < 0.01
        changes[n] = replace(old, size=max(512, old.size + 16 * chance.randint(-6, 8)))
        changes[n] = replace(changes[n], delegated=old.delegated + moved, portable=1 - moved)
    if chance.random() < 1 / 10:
        n, fails = chance.randrange(40), chance.random() < 0.3
        outcome = "failed" if fails else "passed"
        changes[n] = replace(readings[n], outcome=outcome, failure="0123abcd" * fails)
    return changes


def generate(branch):
    """Returns the last readings. git fast-import stands in for 10,000 jobs."""
    chance = random.Random(0)
    names, readings = map(list, zip(*first_readings(chance).items(), strict=True))
    stream = []
    for number in range(COMMITS):
        changes = changes_of_a_commit(chance, readings)
        for n, reading in changes.items():
            readings[n] = reading
        entry = StoredEntry(HISTORY_FORMAT, sha(number), CONDITIONS, (), tuple(changes.items()))
        if number % CHAPTER_LENGTH == 0:
            whole = Snapshot(sha(number), CONDITIONS, dict(zip(names, readings, strict=True)))
            entry = Chapter().entry_for(whole)
        content, path = (
            msgspec.json.encode(entry),
            entry_path(*divmod(number, CHAPTER_LENGTH), sha(number)),
        )
        head = f"commit {REF}\ncommitter Dr. PTE <drpte@invalid> {number} +0000\ndata 6\nRecord\n"
        stream.append(
            f"{head}M 100644 inline {path}\ndata {len(content)}\n".encode() + content + b"\n"
        )
        stream.append(f"C {path} {path.replace(ENTRIES, SPARES)}\n".encode())
    branch.repository.git("fast-import", "--quiet", stdin=b"".join(stream))
    return dict(zip(names, readings, strict=True))


def timed(name, work):
    def cpu():
        return sum(os.times()[:4])

    start, start_cpu = time.monotonic(), cpu()
    result = work()
    print(f"{name}: {time.monotonic() - start:.2f} s ({cpu() - start_cpu:.2f} s of CPU)")
    return result


def open_in_chromium(file):
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        for _ in range(3):
            page.goto("about:blank")
            page.goto(file.as_uri())
            page.wait_for_selector(".chart")
            print(f"The page opens in {page.evaluate('performance.now()') / 1000:.2f} s")


def main(folder):
    server = new_branch(folder / "server")
    readings = generate(server)
    packed = sum(file.stat().st_size for file in (folder / "server").rglob("*") if file.is_file())
    listing = server.repository.text("ls-tree", "-rl", REF).splitlines()
    files = sum(int(line.split()[3]) for line in listing)
    print(f"The branch: {packed / 1e6:.1f} MB in git, {files / 1e6:.1f} MB checked out")
    for number in (COMMITS, COMMITS + 1):
        job = new_branch(folder / f"job-{number}", (folder / "server").as_uri())
        added = Snapshot(sha(number), CONDITIONS, readings)
        timed("Fetching, adding an entry and pushing", lambda job=job, added=added: job.add(added))
    line = line_of(COMMITS, 3600, SUBJECT)
    timed("Reading for a comment", lambda: timeline_of(job.read(), line[-3000:]))
    timeline = timed("Reading all", lambda: timeline_of(server.read(), line))
    url = "https://example.com/team/app/commit/"
    page = timed(
        "Drawing", lambda: render_history(Overview(timeline, "generated", url, Thresholds()))
    )
    file = Path(sys.argv[1]).absolute() if sys.argv[1:] else folder / "history.html"
    file.write_text(page, encoding="utf-8")
    print(f"The page: {file.stat().st_size / 1e6:.1f} MB")
    open_in_chromium(file)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
