"""The pool, with real forks, crashes and hangs."""

import json
import subprocess
import sys

import psutil

DRIVER = """
import json, os, subprocess, sys, time
from multiprocessing.connection import Pipe
from bot.probe.runner.pool import Pool
from bot.probe.protocol import CaseUpdate, Request, TestEnded

kept = []

def run_test(test, recipe, request, send):
    if test.startswith("crash"):
        os.abort()
    if test.startswith("hang"):
        send(CaseUpdate(test, 0, {"pid": subprocess.Popen(["sleep", "600"]).pid}))
        time.sleep(600)
    if test.startswith("leak"):
        kept.append(b"x" * 200 * 2**20)
    print(os.getpid(), flush=True)
    return TestEnded(test, True, None)

ours, theirs = Pipe()
def show(event):
    print(json.dumps([type(event).__name__, event._asdict()]), flush=True)

pool = Pool(run_test, show, ours, lambda *_: None)
pool.run(Request(**json.loads(sys.argv[1])))
"""


def run_pool(tests, jobs=2):
    request = json.dumps({"tests": tests, "jobs": jobs})
    output = subprocess.check_output([sys.executable, "-c", DRIVER, request])
    return [{"event": name, **fields} for name, fields in map(json.loads, output.splitlines())]


def endings(events):
    return {e["test"]: e.get("stage", "done") for e in events if e["event"] != "CaseUpdate"}


def test_a_hang_costs_its_own_test_and_leaves_no_child():
    events = run_pool({"hang": 1, "first": 60, "second": 60}, jobs=1)
    assert endings(events) == {"hang": "timeout", "first": "done", "second": "done"}
    for pid in (event["fields"]["pid"] for event in events if event["event"] == "CaseUpdate"):
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_hang_reports_where_it_hung():
    (death,) = (event for event in run_pool({"hang": 1}) if event["event"] == "TestDied")
    assert "in run_test" in death["output"]


def test_every_test_can_crash():
    tests = {f"crash{number}": 60 for number in range(50)}
    assert endings(run_pool(tests)) == dict.fromkeys(tests, "crash")


def test_it_gives_up_when_everything_hangs():
    ended = endings(run_pool({f"hang{number}": 0.05 for number in range(500)}))
    assert set(ended.values()) == {"timeout"}
    assert len(ended) <= 17


def test_a_worker_that_grows_is_replaced():
    events = run_pool({"leak1": 60, "leak2": 60, "after": 60}, jobs=1)
    first, second, third = (event["output"] for event in events)
    assert first == second != third
