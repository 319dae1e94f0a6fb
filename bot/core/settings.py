"""The settings that decide what is measured and how it is judged. All are optional."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from bot.core.errors import InputError
from bot.core.run import DEFAULT_SUITES, LLM_SUITE, SEARCH_SUITE, STOCK_SUITES, Selection

UNITS = {"b": 1, "kib": 2**10, "mib": 2**20, "gib": 2**30, "kb": 10**3, "mb": 10**6, "gb": 10**9}

Amount = Annotated[float, Meta(ge=0, le=1e15)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Thresholds(Table, frozen=True):
    """Growth is a regression once it is past both its bytes and its percentage."""

    size_bytes: Amount = 1024
    size_percent: Amount = 1
    memory_bytes: Amount = 1024
    memory_percent: Amount = 1
    snr_db: Amount = 5
    output_db: Amount = 20  # outputs that are nearer than this to the base's are not far apart
    compute_percent: Amount = 5
    time_percent: Amount = 20
    time_ms: Amount = 0.05


class FlowSettings(Table, frozen=True):
    build: str = ""
    runner: str = ""
    define: str = ""  # "module:NAME" of a team's own TestFlow


class AppRuntime(Table, frozen=True):
    """What the app ships. Whatever is left out is not checked."""

    executorch: Annotated[str, Meta(pattern=r"^(\d+\.\d+\.\d+\S*)?$")] = ""
    kernels: tuple[str, ...] | str | None = None  # a list, or the path of a file that has one
    backends: tuple[str, ...] | None = None  # as "XnnpackBackend", or as "xnnpack"

    def __post_init__(self) -> None:
        if isinstance(self.kernels, str):
            force_setattr(self, "kernels", posixpath.normpath(self.kernels))

    def links_backend(self, name: str) -> bool:
        plain = {each.lower().removesuffix("backend") for each in self.backends or ()}
        return self.backends is None or name.lower().removesuffix("backend") in plain


class MetricRule(Table, frozen=True):
    """How to judge one of the numbers that `evaluate` prints."""

    better: Literal["lower", "higher"]
    tolerance: Amount = 0  # in the metric's own unit


class PathRule(Table, frozen=True):
    flows: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    replace: bool = False  # whether the built-in rules then ignore these paths


class Settings(Table, frozen=True):
    flows: Annotated[tuple[str, ...], Meta(min_length=1)] = ("xnnpack",)
    suites: tuple[str, ...] = ()
    keyword: str = ""
    export: str = ""
    evaluate: str = ""
    metrics: dict[str, MetricRule] = {}
    build: str = ""
    build_timeout: Annotated[float, Meta(gt=0, le=86400)] = 7200
    binaries: tuple[str, ...] = ()  # globs of native files that `export` or `build` writes
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    reruns: Annotated[int, Meta(ge=0, le=10)] = 2
    timeout: Annotated[float, Meta(gt=0, le=86400)] = 1200
    search_minutes: Annotated[float, Meta(ge=0, le=1440)] = 3
    unstable: tuple[str, ...] = ()
    thresholds: Thresholds = Thresholds()
    budgets: dict[str, int | str] = {}
    memory_budgets: dict[str, int | str] = {}
    peak_memory_budgets: dict[str, int | str] = {}
    bundle_budget: int | str | None = None
    runtime: AppRuntime = AppRuntime()
    flow: dict[str, FlowSettings] = {}
    paths: dict[str, tuple[str, ...] | PathRule] = {}

    def __post_init__(self) -> None:
        if self.evaluate and not self.export:
            raise ValueError("`evaluate` runs after `export`, so set `export` too")
        if self.metrics and not self.evaluate:
            raise ValueError("`metrics` judges what `evaluate` prints, so set `evaluate` too")
        force_setattr(self, "suites", tuple(map(suite_name, self.suites)))
        force_setattr(self, "binaries", tuple(map(posixpath.normpath, self.binaries)))

    def selection(
        self, flows: Sequence[str] = (), suites: Sequence[str] = (), keyword: str | None = None
    ) -> Selection:
        """What to measure. Each argument that is given replaces its setting."""
        suites = suites or self.suites or (() if self.export else DEFAULT_SUITES)
        in_flows = set(map(suite_name, suites)) - {LLM_SUITE, SEARCH_SUITE}
        return Selection(
            flows=tuple(sorted(set(flows or self.flows))) if in_flows else (),
            suites=tuple(sorted(in_flows)),
            tests=(LLM_SUITE,) if LLM_SUITE in suites else (),
            keyword=self.keyword if keyword is None else keyword,
            export=self.export,
        )

    def build_for(self, flows: Iterable[str]) -> str:
        builds = {self.flow.get(name, FlowSettings()).build or self.build for name in flows}
        if len(builds) > 1:
            raise InputError("These flows have different `build` commands. Measure them apart.")
        return builds.pop() if builds else self.build

    def path_rules(self) -> dict[str, PathRule]:
        """A bare list names flows."""
        return {p: PathRule(r) if isinstance(r, tuple) else r for p, r in self.paths.items()}

    def definitions(self) -> dict[str, str]:
        return {name: flow.define for name, flow in sorted(self.flow.items()) if flow.define}

    def budget_bytes(self) -> "BudgetBytes":
        sizes, memory, peak = (
            {pattern: parse_size(size) for pattern, size in table.items()}
            for table in (self.budgets, self.memory_budgets, self.peak_memory_budgets)
        )
        bundle = self.bundle_budget
        return BudgetBytes(sizes, memory, peak, None if bundle is None else parse_size(bundle))


class BudgetBytes(NamedTuple):
    size: dict[str, int]  # by pattern
    memory: dict[str, int]
    peak: dict[str, int]
    bundle: int | None


def suite_name(text: str) -> str:
    """The one spelling of a suite. A folder with a stock suite's name keeps its "./"."""
    path = posixpath.normpath(text)
    return f"./{path}" if path in STOCK_SUITES and path != text else path


def parse_size(size: int | str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]*)", str(size).strip().lower())
    if not match or (match[2] or "b") not in UNITS:
        raise ValueError(f'the budget {size!r} is not a size; write bytes, or as in "14.5 MiB"')
    return int(Decimal(match[1]) * UNITS[match[2] or "b"])
