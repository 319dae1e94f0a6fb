"""What the measuring process tells the probe at its start."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Event = dict[str, Any]
Send = Callable[[Event], None]


@dataclass(frozen=True)
class Config:
    flows: list[str]
    definitions: dict[str, str]  # a team's own flows, as "module:NAME"
    suites: list[str]  # "operators", "models" or absolute paths
    keyword: str
    seed: int
    shortcuts: bool
    scratch: str
    package: str  # the folder that executorch must be imported from
    tree: str  # the commit's files, if they were checked out
    import_roots: list[str]
    working_tree: str  # the user's checkout, which nothing may be imported from
    own_modules: list[str]  # installed from the user's checkout, so they must come from `tree`
    watched: list[str]  # folders whose reads are recorded
    terminal: str  # the device on which to debug the first failure, if any
