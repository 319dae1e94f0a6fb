"""A Run: all that was measured on one commit. A fact that is None was not measured; it is not 0."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from bot.core.binary import Binary, Unread
from bot.core.ids import EXPORT_FLOW, FILES_FLOW, TestId
from bot.core.pte import Pte
from bot.core.record import Count, Counts, Record
from bot.core.usage import Block, Usage
from bot.core.words import listed

RUN_SCHEMA = 2
LLM_SUITE = "llm"  # it uses no flow, so a Selection holds it among its `tests`
SEARCH_SUITE = "search"  # it has flows of its own, which a Selection holds as `searched`
STOCK_SUITES = ("operators", "composites", "models", LLM_SUITE, SEARCH_SUITE)
DEFAULT_SUITES = ("composites", "operators")
SMALL_SUITES = (*DEFAULT_SUITES, SEARCH_SUITE)  # their models need little memory, and only torch


Outcome = Literal[
    "passed",
    "failed",
    "lowered",  # serialized, not run: the backend's runtime is absent, or it is only a file
    "no_kernel",  # serialized, not run: an op was left to a portable kernel that does not exist
    "skipped",  # the runner gave up, as when export fails
    "disabled",  # a declared skip or xfail
    "unmeasured",  # selected, but the run stopped first
]
Stage = Literal[
    "collect",
    "test",  # the test's own code, outside any lowering
    "export",
    "quantize",
    "lower",
    "serialize",
    "run",
    "compare",
    "crash",
    "timeout",
]
FactName = Literal[
    "delegation",
    "reasons",
    "parts",
    "kernels",
    "handles",
    "accuracy",
    "program",
    "signature",
    "tensors",
    "compute",
    "replay",
    "loading",
    "footprint",
]
OnBase = Literal["passed", "failed", "unimportable"]
Precision = Literal["float32", "int16", "float16", "bfloat16", "int8", "int4"]
# The manual takes the meaning of each kind from the comment above it.
GapKind = Literal[
    #: `build` did not compile the changed native code, or no released wheel suits both sides.
    "native_not_built",
    #: A package's version moved in a file that drpte does not install from.
    "pins",
    #: A side imported code that is not its commit's, as from your working tree.
    "wrong_tree",
    #: The sides had different seeds.
    "seed",
    #: A selected flow is missing on both sides, often for lack of its SDK.
    "flow_missing",
    #: A flow could not lower and run one small model.
    "smoke_failed",
    #: Over half of a flow's cases fail or are skipped on both sides.
    "mostly_broken",
    #: Every case of a flow is disabled on the head.
    "all_disabled",
    #: A flow has no case on the head.
    "empty",
    #: The sides have no case in common.
    "nothing_compared",
    #: A test file imports on neither side.
    "not_collected",
    #: The run stopped before a case, as after 16 time-outs in a row.
    "unmeasured",
    #: The suite `llm` cannot call this commit's export command.
    "other_interface",
    #: `--budget` or Ctrl-C ended the run.
    "cut_short",
    #: Some shards have no Run.
    "lost_shard",
    #: One shard was compared without the others.
    "lone_shard",
    #: The head did not try some of the base's cases.
    "no_head_result",
    #: The base did not try some of the head's cases, or its flow was broken.
    "no_base_result",
    #: An exported or native file is gone, or a glob of `binaries` matches nothing.
    "file_missing",
    #: A lowered case has no size, or a changed model or library could not be read.
    "size_missing",
    #: A lowered case has no record of its delegated ops.
    "delegation_missing",
    #: Only the base has a case's accuracy.
    "accuracy_missing",
    #: Only the base has the kernels inside delegates.
    "kernels_missing",
    #: Only the base has the parts of a PTE.
    "parts_missing",
    #: The release in `runtime.executorch` cannot be imported.
    "runtime_missing",
    #: `evaluate` failed, or gave no finite value for an expected number.
    "metric_missing",
    #: An upstream report was cut off.
    "report_incomplete",
    #: An upstream report has tests that the Run lacks.
    "other_selection",
    #: A measuring job failed, timed out or was cancelled.
    "job_failed",
    #: No job reported on part of the selection.
    "lost_job",
    #: A workflow uploaded nothing.
    "no_upload",
    #: Your own workflow has no result for the merge base.
    "no_base",
    #: A job did not get its secrets, and a case works on neither side.
    "secrets_withheld",
    #: A submodule could not be fetched, and a case works on neither side.
    "submodule_missing",
    #: The search could not start, had no model that worked, or could not repeat several failures.
    "search_failed",
]


class Fallback(Record, frozen=True):
    """Nodes of one op that the partitioner left to portable kernels."""

    op: str
    reason: str = ""  # the partitioner's words; empty when it gave none
    source: str = ""  # "file.py:12: the line's text"
    count: Count = 1


class Step(Struct, frozen=True, array_like=True, gc=False):
    """An instruction, or a runtime event inside a delegate call. A trace is in execution order."""

    kind: Literal["kernel", "delegate", "event"]
    instruction: Count
    name: str
    backend: str = ""
    handles: tuple[int, ...] = ()
    debug_data: str = ""


class GraphLine(Struct, frozen=True, array_like=True, gc=False):
    """A line of a lowered graph. A method or a delegate call comes before the ops in it."""

    # An "edge" op quantizes one of the program's inputs, or dequantizes one of its outputs.
    kind: Literal["method", "delegate", "delegated", "portable", "edge", "backend_kernel"]
    name: str
    dtype: str = ""  # of its first input, and then of its result if that differs
    shape: str = ""  # of its result


class Failure(Record, frozen=True):
    """How one attempt at a case went wrong."""

    stage: Stage | None = None
    error: str = ""
    max_error: float | None = None


class Diagnosis(Record, frozen=True):
    """What a person needs to debug a failure. It plays no part in comparing."""

    location: str = ""  # "file.py:12": the last frame in the repository's own code
    runtime_message: str = ""  # the kernel and the check that failed, as the runtime printed them
    traceback: str = ""
    output: str = ""  # the end of what the case printed


class TopTokens(Record, frozen=True):
    """How often the two sides rank the same token first, when both are given the same text."""

    on: str  # words for the calls, unless they are the decode steps
    compared: Count
    differing: Count
    first: Count  # the position of the first that differs


class Peaks(Record, frozen=True):
    """The resident bytes to load and call each side's program, measured in turns."""

    base: Count
    head: Count
    noise_percent: float


class Replay(Record, frozen=True):
    """The base's calls of one method, made on both sides' programs."""

    method: str
    base_digest: str  # of the PTE that it was compared with
    refusal: str = ""  # the runtime's words, if the head could not take a call
    distance_db: float | None = None  # of the furthest output: the base's signal to the difference
    furthest: str = ""  # words for that output and its call
    same_weights: bool | None = None  # of the float models
    base_ms: float | None = None  # of one call, on one thread
    head_ms: float | None = None
    noise_percent: float | None = None  # how far their ratio can be out
    phase: str = ""  # what was timed, if not the example: "prefill", "decode" or "load"
    top_tokens: TopTokens | None = None  # of the calls on which most differ
    dropped_weights: Count = 0  # of the base's, if the rest are the same
    reordered_weights: Count = 0  # that hold the same values in another order
    peaks: Peaks | None = None  # with the phase "load", which covers all methods


class Case(Record, frozen=True):
    """One lowering. A test that has none, or ends badly outside one, and a file that cannot be
    collected (`test` is then the file, and `flow` is empty) each take a Case too."""

    test: str
    index: Count
    flow: str
    outcome: Outcome
    stage: Stage | None = None
    error: str = ""
    # Whether this outcome ended the test, so that its later lowerings were not reached.
    ended_test: bool = False
    fingerprint: str = ""  # of the torch calls that the float model makes
    pte: Pte | None = None
    delegated: Counts | None = None  # by op, named as in "aten::add.Tensor"
    undelegated: Counts | None = None
    fallbacks: tuple[Fallback, ...] = ()
    partitions: tuple[Counts, ...] = ()  # the ops in each delegate call
    delegate_kernels: Counts | None = None  # what ran inside the delegates, from the ETDump
    snr_db: float | None = None  # of the noisiest output, against the float model
    max_error: float | None = None  # against the suite's reference
    trace: tuple[Step, ...] = ()
    source_ops: dict[int, str] = {}  # by debug handle; handles hold within this case only
    unavailable: dict[FactName, str] = {}  # why a fact is missing
    seconds: float = 0.0
    reruns: tuple[Outcome, ...] = ()  # the outcomes of the other attempts
    rerun_failures: tuple[Failure, ...] = ()  # how those that failed did so
    diagnosis: Diagnosis | None = None
    precision: Precision | None = None  # the coarsest that the lowered graph computes in
    macs: Counts | None = None  # multiply-accumulates of each method, at its largest inputs
    replays: tuple[Replay, ...] = ()
    release_refusal: str | None = None  # why the app's release cannot load it; "" if it can
    # Like `snr_db`, without the outputs that chance or rounding moves as far in the float model.
    steady_snr_db: float | None = None
    on_base: OnBase | None = None  # how a new unit test ended on the base's code
    graph: tuple[GraphLine, ...] | None = None
    model: str = ""  # of a generated case, as `bot/suites/generated/model.py` encodes it
    carried_from: str = ""  # the tree that gave this result, if it was reused for another
    # What `snr_db` is against: the float model that was then quantized, or the model as exported.
    reference: Literal["source", "exported"] | None = None
    peak_memory: Count | None = None  # resident bytes, to load it and call each method once
    load_ms: float | None = None

    @property
    def id(self) -> str:
        return f"{self.test}#{self.index}"

    @property
    def test_id(self) -> TestId:
        return TestId.parse(self.test)

    @property
    def is_file(self) -> bool:
        """Whether it is a file that ships, rather than a test's program."""
        return self.flow in (EXPORT_FLOW, FILES_FLOW)


class Selection(Record, frozen=True):
    flows: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()  # stock suites or paths
    keyword: str = ""  # pytest's -k
    export: str = ""  # the command whose files are the cases of the flow named "export"
    tests: tuple[str, ...] = ()  # paths that the diff called for; they run once, with no flow
    optional: tuple[str, ...] = ()  # the flows that the diff called for, which a commit may lack
    searched: tuple[str, ...] = ()  # the flows that are given generated models

    @property
    def paths(self) -> tuple[str, ...]:
        return self.suites + self.tests

    @property
    def on_a_side(self) -> "Selection":
        """What a side is set up for. The search's part needs its flows as a suite does."""
        of_search = Selection(self.searched, (SEARCH_SUITE,), optional=self.optional)
        return of_search if self.searched else self


class Flow(Record, frozen=True):
    backend: str = ""
    state: Literal["runs", "lowered_only", "missing"] = "runs"
    error: str = ""  # why it is missing, or else how its smoke case failed
    built: bool = False  # whether its binaries come from this commit's native sources


class Environment(Record, frozen=True):
    python: str = ""
    platform: str = ""
    torch: str = ""
    executorch: str = ""
    binaries_commit: str = ""
    digest: str = ""  # of all the above and every installed package's version


class Pin(Record, frozen=True):
    """A line of a commit that asks for a package."""

    file: str
    name: str  # empty if the line does not tell
    line: str
    ran: str = ""  # the version that the side had
    met: bool = False  # whether the side is known to have run on what the line asks for
    followed: bool = False  # whether its environment was made from this file


class Sources(Record, frozen=True):
    """Digests of parts of a commit. They tell what differs between Runs that have no Change."""

    # Native and build inputs, by area: "core", "application", or a folder of backends/.
    native: dict[str, str] = {}
    backends: dict[str, str] = {}  # all code, by folder of backends/
    suppliers: dict[FactName, str] = {}  # the code that supplies each fact
    files: dict[str, dict[str, str]] | None = None  # only format 1 lists each area's files
    pins: tuple[Pin, ...] | None = None


class ChangedSources(Record, frozen=True):
    """The parts of `Sources` that the head changes in more than comments."""

    native: dict[str, tuple[str, ...]] = {}  # by area, the changed files
    backends: tuple[str, ...] = ()
    suppliers: tuple[FactName, ...] = ()
    deleted: tuple[str, ...] = ()  # the native files that the head lacks
    base_tree: str = ""  # of the base that all this was read against


class ChangedLine(Struct, frozen=True, array_like=True, gc=False):
    """A line that a PR changes, with the statement that must run for it to count as run."""

    number: Count  # on the head, or 0 if only the base has it
    block: str = ""
    statement: Count = 0


class Shard(Record, frozen=True):
    index: Annotated[int, Meta(ge=1, le=256)]
    count: Annotated[int, Meta(ge=1, le=256)]
    plan: str = ""  # shards fit together only if one plan split them


class Gap(Record, frozen=True):
    """Something that the PR could have broken and that was not measured."""

    kind: GapKind
    detail: str
    flow: str = ""
    files: tuple[str, ...] = ()  # the changed files that it is about

    @property
    def sentence(self) -> str:
        words = self.detail or self.kind
        return f"{words} Changed: {listed(self.files)}." if self.files else words


class MissingAccess(Record, frozen=True):
    """Something that a job had to do without. It is a gap if a case did not work on either side."""

    kind: GapKind
    detail: str  # what it is, and the way out
    excused: tuple[str, ...] = ()  # the cases that are known to end alike when it is there


class Companion(Record, frozen=True):
    """A file that ships beside a model, such as its tokenizer."""

    size: Count
    digest: str
    tokens: Count | None = None  # how many ids a tokenizer has
    vocabulary: str = ""  # a digest of which token has which id
    splitting: str | None = None  # a digest of what it makes of a text, or "" if it does not load
    sample_tokens: Count = 0  # how many it makes of a short sample


class KeptModel(Record, frozen=True):
    model: str  # encoded, with its format's version
    blocks: tuple[Block, ...] = ()  # in which it was the first to run some statement


class Run(Record, frozen=True):
    schema: int
    origin: Literal["suite", "upstream", "files"]
    selection: Selection
    flows: dict[str, Flow]
    cases: tuple[Case, ...]
    commit: str = ""
    tree: str = ""
    label: str = ""  # names a side that is no commit: "executorch==1.5.1", or a file
    seed: int | None = None  # None: unseeded
    probe: str = ""
    environment: Environment = Environment()
    sources: Sources | None = None
    usage: Usage = Usage()
    # A digest of each test file, by its name in a case's id. A name that ends in "/" stands for a
    # suite's other files, such as its conftest.
    test_files: dict[str, str] = {}
    # By path, the blocks of product code that the head changes.
    changes: dict[str, tuple[str, ...]] | None = None
    deleted: dict[str, tuple[str, ...]] = {}  # those of `changes` that the head no longer has
    changed_sources: ChangedSources | None = None
    lines: dict[str, tuple[ChangedLine, ...]] | None = None  # by path, those that coverage counts
    syntax_errors: dict[str, str] = {}  # by path, of the changed files that no longer compile
    shard: Shard | None = None
    gaps: tuple[Gap, ...] = ()
    missing_access: tuple[MissingAccess, ...] = field(default=(), name="lacks")
    reused: str = ""  # what was not measured afresh, and why that is sound
    reused_cases: Count = 0
    inherited: Count = 0  # through how many commits its oldest results have come down
    notes: tuple[str, ...] = ()  # sentences for the report, on how this side was chosen or set up
    flags: tuple[str, ...] = ()  # those that `drpte run` needs, beyond the selection, to repeat it
    app_kernels: tuple[str, ...] | None = None  # those in the file that `runtime.kernels` names
    binaries: dict[str, Binary] = {}  # by path
    unread: dict[str, Unread] = {}  # by path
    scripts: tuple[str, ...] = ()  # the names of the repro scripts that were written beside it
    companions: dict[str, Companion] | None = None  # by path
    metrics: dict[str, float] | None = None  # the numbers that `evaluate` printed
    seeds: dict[str, tuple[KeptModel, ...]] = {}  # by flow, from a search of this commit alone

    @property
    def name(self) -> str:
        return self.label or self.commit[:7]
