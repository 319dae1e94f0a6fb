"""Adds the flows and tests that a diff calls for, and groups what can run together."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bot.backends import Backend, all_backends, backend_of, pip_flows
from bot.core.patterns import path_matches
from bot.core.run import STOCK_SUITES, Selection
from bot.core.settings import FlowSettings, PathRule, Settings
from bot.core.words import in_full
from bot.diff.paths import kind_of

PACKAGE_ROOT = re.compile(r"^(src/)?executorch/")
FLOW_FILE = re.compile(r"backends/test/suite/flows/(\w+)\.py")
SHARED_PASSES = "backends/transforms"
SHARED_QUANTIZATION = re.compile(r"^exir/.*quant")
# Code that has no flow, but has tests that lower models and need only pip.
TESTS_OF_FOLDER = {
    SHARED_PASSES: "backends/transforms/test",
    "export": "export/tests",
    # No flow writes weights to a separate file, or a .ptn package.
    "exir/_serialize/_ptn.py": "exir/native/test",
    **{f"exir/{n}": f"exir/{n}/test" for n in ("_serialize", "native")},
    **{f"devtools/{n}": f"devtools/{n}/tests" for n in ("etrecord", "inspector")},
    **{
        f"extension/llm/{n}": f"extension/llm/{n}"
        for n in ("cache", "custom_ops", "export", "modules")
    },
}


class Choice(NamedTuple):
    selection: Selection
    why: str = ""  # a sentence for the report, if the diff added anything


def choose(selection: Selection, settings: Settings, paths: Collection[str] | None) -> Choice:
    """`paths` are those that the PR changes, or None if they are too many to list."""
    reasons: dict[str, PathRule] = {}
    for place, rule in _rules(selection, settings, paths):
        known = reasons.get(place, PathRule())
        reasons[place] = PathRule(known.flows + rule.flows, known.tests + rule.tests)
    flows = {f for rule in reasons.values() for f in rule.flows} - {*selection.flows}
    flows = flows if selection.suites else set()
    tests = {test for rule in reasons.values() for test in rule.tests} - {*selection.suites}
    if not (flows or tests):
        return Choice(selection)
    places = [
        place for place, rule in reasons.items() if {*rule.flows, *rule.tests} & (flows | tests)
    ]
    widened = replace(
        selection,
        flows=tuple(sorted({*selection.flows, *flows})),
        tests=tuple(sorted(tests)),
        optional=tuple(sorted(flows)),
    )
    added, changed = in_full([*widened.optional, *widened.tests]), in_full(sorted(places))
    return Choice(widened, f"Also selected {added}, since the PR changes {changed}.")


def _rules(
    selection: Selection, settings: Settings, paths: Collection[str] | None
) -> Iterator[tuple[str, PathRule]]:
    """Each rule that applies, with the place that it is about."""
    rest = set(paths or ())
    for pattern, rule in settings.path_rules().items():
        matching = {path for path in paths or () if path_matches(path, pattern)}
        if matching or paths is None:
            yield pattern, rule
        if rule.replace:
            rest -= matching
    if not set(selection.suites) & set(STOCK_SUITES):
        return  # an application's folders say nothing about ExecuTorch's backends
    if paths is None:
        yield "too many files to list", PathRule(pip_flows())
    for path in sorted(rest):
        yield from _built_in_rules(PACKAGE_ROOT.sub("", path), settings)


def _built_in_rules(path: str, settings: Settings) -> Iterator[tuple[str, PathRule]]:
    backends, is_product = all_backends(), kind_of(path) == "product"
    if module := FLOW_FILE.fullmatch(path):
        yield path, PathRule(backend_of(module[1]).flows)
    for backend in backends:
        for folder in (f"backends/{name}" for name in backend.folders):
            if is_product and path_matches(path, folder):
                yield folder, _rule_of(backend, path, settings)
    if not path.endswith(".py"):
        return
    for tests in (*TESTS_OF_FOLDER.values(), *(each for b in backends for each in b.tests)):
        if path_matches(path, tests):
            yield tests, PathRule(tests=(tests,))
    if not is_product:
        return
    for backend in backends:
        for place in (f"backends/{each}" for each in backend.borrowed):
            if path_matches(path, place):
                yield place, PathRule(backend.shared_code_flows)
    if path_matches(path, SHARED_PASSES):
        yield SHARED_PASSES, PathRule(tuple(f for b in backends for f in b.shared_code_flows))
    if SHARED_QUANTIZATION.search(path):
        yield path, PathRule(tuple(f for b in backends for f in b.quantizer_flows))
    for folder, tests in TESTS_OF_FOLDER.items():
        if path_matches(path, folder):
            yield folder, PathRule(tests=(tests,))


def _rule_of(backend: Backend, path: str, settings: Settings) -> PathRule:
    if path.endswith((".py", ".fbs")):
        return PathRule(backend.flows, backend.tests)
    # Without a build, no flow would run the native code that changed.
    return PathRule(tuple(flow for flow in backend.flows if settings.build_for([flow])))


def split(selection: Selection, settings: Settings, usual: Collection[str]) -> list[Selection]:
    """Flows run together if they share an environment.

    Those outside `usual` run apart, by backend, so that each part can meet its cached Runs again.
    """
    groups: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for name in selection.flows:
        backend, runner = backend_of(name), settings.flow.get(name, FlowSettings()).runner
        apart = "" if name in usual else backend.name
        groups[apart, backend.packages, settings.build_for([name]), runner].append(name)
    parts = [
        Selection(
            tuple(names),
            selection.suites,
            selection.keyword,
            optional=tuple(n for n in names if n in selection.optional),
        )
        for _, names in sorted(groups.items())
    ]
    if selection.tests:
        parts.append(Selection(keyword=selection.keyword, tests=selection.tests))
    if selection.export:
        parts.append(Selection(keyword=selection.keyword, export=selection.export))
    return parts
