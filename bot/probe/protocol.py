"""What passes between the measuring process and the probe. Both import it, so it needs no torch."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

Fields = dict[str, Any]  # some of the fields of a Case
SMOKE = "<smoke>"  # the file of each flow's smoke test
CATALOGUE = "<catalogue>"  # a unit of work that writes the ops of generated models to a file
BORROWING = "<borrowing>"  # the file of those that write the models of tests to a file
ANY_FLOW = "flow"  # stands for the flow in the names of those tests
UNSEEN = "?"  # stands for an input from outside the commit that cannot be recorded
LEAST_MASK = 1e4  # a larger value stands for infinity, as in an attention mask
ROUNDING_DB = 80  # above this, float32 outputs differ by rounding alone


class FlowConfig(NamedTuple):
    module: str = ""  # of the suite's flows/, which should define it
    constant: str = ""  # its name there, for when the suite does not register it
    needs: str = ""  # words for an SDK, whose lack would keep it from loading
    cannot_run: str = ""  # why its programs are only lowered
    kernel_namespace: str = ""  # kernels of this namespace count as delegated
    needs_fresh_workers: bool = False
    lowers_in_python: bool = False


class Config(NamedTuple):
    flows: dict[str, FlowConfig]
    forbidden_modules: dict[str, str]  # each with the reason that it must not be imported
    reason_hooks: list[str]  # "module:Class.method" of each partitioner's rejections
    weight_hooks: list[str]  # likewise, of what is called with each node whose weight it stores
    definitions: dict[str, str]  # a team's own flows, as "module:NAME"
    suites: list[str]  # absolute paths
    has_unit_tests: bool  # whether the suites are files of ExecuTorch that the diff called for
    keyword: str
    seed: int
    replays_all: bool  # whether even the default suites keep their programs and inputs
    shortcuts: bool
    scratch: str
    package: str  # the folder that executorch must be imported from
    tree: str  # the commit's files, if they were checked out
    import_roots: list[str]
    working_tree: str  # the user's checkout, which nothing may be imported from
    own_modules: list[str]  # installed from the user's checkout, so they must come from `tree`
    watched: list[str]  # folders whose reads are recorded
    own_folders: list[str]  # drpte's scratch and cache, which are no input
    test_code: str  # a pattern for the paths of tests and their helpers
    code_cache: str  # a folder for modules that were compiled to record their calls
    shared_work: list[str]  # folders of torch's earlier results. New ones go into the first
    setup: str  # a digest of all else that those results depend on
    terminal: str  # the device on which to debug the first failure, if any


def read_config(path: Path) -> Config:
    config = Config(*json.loads(path.read_bytes())[1])
    return config._replace(flows={name: FlowConfig(*each) for name, each in config.flows.items()})


class Kit(NamedTuple):
    """All that the player needs to run one program."""

    program: str
    start: int  # of a bundled program in its file
    size: int
    data_files: list[str]
    inputs: dict[str, list[Fields]]  # the Slots of each method that computes
    backends: list[str]
    kernels: list[str]
    examples: str = ""  # a file of calls. With none, the player makes inputs up
    libraries: tuple[str, ...] = ()  # of custom kernels, which the export had loaded
    with_state: tuple[str, ...] = ()  # the methods that change a buffer


class Order(NamedTuple):
    """The player calls its method of this name, and answers with Fields."""

    action: Literal[
        "check",
        "trace",
        "footprint",
        "record",
        "replay",
        "compare_exports",
        "time",
        "run_script",
        "split",
    ]
    kit: Kit
    arguments: tuple[Any, ...] = ()


class Request(NamedTuple):
    tests: dict[str, float]  # in the order to run them, each with its seconds for one case
    jobs: int
    etdump: bool = True
    # Statements to check for a cache, which would hide them from the record of later tests.
    checked: Sequence[str] = ()
    are_scripts: bool = False  # whether `tests` are the paths of scripts
    seconds: float = math.inf  # after which no test starts
    recipes: Mapping[str, str] = {}  # of those `tests` that are generated models, as JSON
    keeps_workers: bool = False  # whether it takes over the last request's, and leaves its own


class Touched(NamedTuple):
    """What the measured code used since the last event."""

    paths: list[str]
    listed: list[str]
    programs: list[str]  # other programs that it ran, whose reads are unknown
    outside: list[str]  # variables as "$NAME", and absolute paths; a listed folder's ends in "/"
    # "path:name@bits", from the scratch folder, with a hexadecimal bit for each statement that ran.
    # What lies outside the functions has no name.
    functions: list[str]
    inspected: list[str]  # "path:name" of each whose code was read, as dynamo does to trace it
    strays: list[str]  # modules that are not the commit's own


class FlowsLoaded(NamedTuple):
    backends: dict[str, str]  # of every registered flow
    errors: dict[str, str]  # of each selected flow that did not import


class Collected(NamedTuple):
    tests: dict[str, str]  # each test's flow
    smoke: list[str]
    uncollected: dict[str, Fields]  # by file
    files: dict[str, str]  # by path: each test file's name in a case's id
    touched: Touched


class SuiteBroken(NamedTuple):
    error: str


class CaseUpdate(NamedTuple):
    test: str
    number: int  # of the case in its test
    fields: Fields


class TestEnded(NamedTuple):
    test: str
    passed: bool
    touched: Touched
    spoils_worker: bool = False
    output: str = ""


class TestDied(NamedTuple):
    test: str
    stage: str
    error: str
    output: str


class Untimed(NamedTuple):
    """No time limit holds until the next event, as when a person is in the debugger."""


class Idle(NamedTuple):
    """The request is done."""


Event = FlowsLoaded | Collected | SuiteBroken | CaseUpdate | TestEnded | TestDied | Untimed | Idle
Send = Callable[[Event], None]


def encode(message: Config | Order | Request | Event) -> bytes:
    return json.dumps([type(message).__name__, message]).encode()
