"""How each side's tests are run."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.run import Selection
from bot.core.shards import ShardPlan


@dataclass(frozen=True)
class Tuning:
    """The choices of a command line that the settings do not hold."""

    jobs: int | None = None  # None: as many as the cores and memory allow
    fresh: bool = False
    shortcuts: bool = True
    pdb: bool = False  # stop in a debugger at the head's first failure
    shards: ShardPlan | None = None
    shard: int = 1


DEFAULT_TUNING = Tuning()


@dataclass(frozen=True)
class SuiteSetup:
    selection: Selection
    definitions: Mapping[str, str]  # a team's own flows, as "module:NAME"
    seed: int
    timeout: float
    tuning: Tuning
