"""Seeded stories, each played twice: cleanly, and with events and faults drawn by chance."""

import os
import random
import re
from contextlib import suppress

import pytest

from bot.core.errors import InputError
from bot.github.client.api import ApiError
from tests.github.driver import Hub, failing, growing, passing
from tests.github.standin.routes import Status
from tests.github.standin.world import BOT
from tests.github.test_healing import forge, race

ACTS = {
    "push": lambda hub: hub.push(1),
    "rerun by label": lambda hub: hub.set_label(1, "drpte: rerun"),
    "add a flow": lambda hub: hub.set_label(1, "drpte: vulkan"),
    "unrelated label": lambda hub: hub.set_label(1, "bug"),
    "accepted by hand": lambda hub: hub.set_label(1, "drpte: accepted"),
    "rerun by command": lambda hub: hub.comment(1, "/drpte rerun portable"),
    "help": lambda hub: hub.comment(1, "/drpte help", "visitor"),
    "finish": lambda hub: finish_run(hub),
    "accept": lambda hub: (settle(hub), hub.comment(1, "/drpte accept it is meant")),
}


def finish_run(hub):
    """What a run finds depends on its commit alone."""
    if under_way := hub.latest_run(1)["status"] != "completed":
        pushes = len({each["head_sha"] for each in hub.runs.values() if each["pull"] == 1})
        hub.finish(1, [passing, failing, growing(5000)][pushes % 3])
    return under_way


def settle(hub):
    finish_run(hub)
    hub.tick()
    while finish_run(hub):  # a rerun that the tick started
        hub.tick()


def own_comments(hub):
    return [each for each in hub.bot_comments(1) if "drpte:comment" in each["body"]]


def break_requests(hub, chance, when):
    def fault(request):
        if chance.random() < 0.1:
            raise Status(502)

    setattr(hub, when, fault)


FAULTS = {
    "none": lambda hub, chance: None,
    "killed": lambda hub, chance: None,
    "denied": lambda hub, chance: hub.denied.add(
        chance.choice(["checks", "statuses", "pull-requests"])
    ),
    "edited": lambda hub, chance: own_comments(hub) and forge(hub, 1, comment=own_comments(hub)[0]),
    "deleted": lambda hub, chance: own_comments(hub) and hub.delete_comment(own_comments(hub)[0]),
    "race": lambda hub, chance: race(hub, chance.choice(["/comments", "/check-runs", "/labels"])),
    "search lags": lambda hub, chance: hub.lag_searches(),
    "502 before": lambda hub, chance: break_requests(hub, chance, "before"),
    "502 after": lambda hub, chance: break_requests(hub, chance, "after"),
}


def play(folder, story, chance=None):
    with Hub(folder) as hub:
        if chance:
            hub.artifact_ids = iter(chance.sample(range(1000), 1000))
        events, faults = [], list(FAULTS)
        hub.open_pull()
        for act in story:
            events += hub.outbox
            ACTS[act](hub)
            if act == "accept":  # Deleting the comment is the way to take that back.
                faults = [each for each in faults if each != "deleted"]
            fresh, hub.outbox = hub.outbox, []
            events += fresh
            for event in () if chance else fresh:
                hub.publish(*event)
            for fault in chance.choices(faults, k=chance.randrange(4)) if chance else ():
                FAULTS[fault](hub, chance)
                if fault not in ("edited", "deleted") or chance.random() < 0.5:
                    with suppress(InputError, ApiError):
                        hub.publish(*chance.choice(events), killed=fault == "killed")
                hub.denied, hub.before, hub.after = set(), *[lambda request: None] * 2
        settle(hub)
        assert not hub.publish(*events[0]).writes
        return {
            # Commits, runs and artifacts are numbered by a counter that faults move on.
            "comment": re.sub(r"\b[0-9a-f]{7,40}\b|\(http\S+\)", "", hub.text(1).replace("\r", "")),
            "labels": hub.labels_of(1),
            "check": hub.check(1),
            "status": hub.status(1),
            "replies": len(hub.replies(1)),
            "thumbs": [c["thumbs"] for c in hub.comments_of(1) if c["user"]["login"] != BOT],
        }


@pytest.mark.parametrize("seed", range(int(os.environ.get("DRPTE_STORIES", "10"))))
def test_any_events_and_faults_end_as_one_clean_pass_does(tmp_path, seed):
    chance = random.Random(seed)
    story = chance.choices([*ACTS, "finish", "finish"], k=chance.randint(2, 6))
    assert play(tmp_path / "faulty", story, chance) == play(tmp_path / "clean", story), story
