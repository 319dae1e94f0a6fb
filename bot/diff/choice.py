"""Adds the flows and tests that a diff calls for, and groups what can run together."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from bot.backends import Backend, all_backends, backend_of, backends_at
from bot.core.patterns import path_matches
from bot.core.run import DEFAULT_SUITES, LLM_SUITE, SEARCH_SUITE, STOCK_SUITES, Selection
from bot.core.settings import FlowSettings, PathRule, Settings
from bot.core.words import counted, in_full, listed
from bot.diff.change import FLOW_FILE, Change, FileChange
from bot.diff.package_layout import layout_of
from bot.diff.unit_tests import SourceFile, UnitTests, choose_unit_tests

PACKAGE_ROOT = re.compile(r"^(src/)?executorch/")
SHARED_PASSES = "backends/transforms"
SHARED_QUANTIZATION = re.compile(r"^exir/.*quant")
# The Python that the LLM export runs. Its runners and evaluation scripts only use what it writes.
LLM_EXPORT = re.compile(
    r"(examples/models/llama(?!/(runner/|eval|experimental/))|extension/llm/(export|custom_ops)"
    r"|extension/export_util|examples/models(?=/(checkpoint|model_base|model_factory)\.py))/.*\.py"
)


class Choice(NamedTuple):
    """Each reason can follow the word "since"."""

    selection: Selection
    why: str  # sentences for the report, if the diff added or left out anything
    reasons: Mapping[str, str]  # for each flow, suite and test path that the diff added
    left_out: Mapping[str, str]  # for each test file that the diff calls for and that does not run


def choose(selection: Selection, settings: Settings, change: Change) -> Choice:
    files = [file for file in change.files if not file.is_cosmetic]
    rules, files = _own_rules(settings, files)
    unit_tests = UnitTests()
    # An application's folders say nothing about ExecuTorch's backends.
    if set(selection.suites) & set(STOCK_SUITES):
        rules += [each for file in files for each in _built_in_rules(file, settings)]
        if layout := layout_of(change.head):
            unit_tests = choose_unit_tests(change, files, layout, partial(_lack_of, selection))
    places: dict[str, set[str]] = defaultdict(set)  # of the changes that call for each addition
    for place, rule in rules:
        for name in {*rule.flows} - {*selection.flows} if selection.suites else ():
            places[name].add(place)
        for name in {*rule.tests} - {*selection.suites, *selection.tests}:
            places[name].add(place)
    flows = places.keys() & {flow for _, rule in rules for flow in rule.flows}
    by_rules = places.keys() - flows
    whole = [*by_rules, *selection.suites]
    tests = {
        path: why
        for path, why in unit_tests.chosen.items()
        if not any(path_matches(path, each) for each in whole)
    }
    widened = replace(
        selection,
        flows=tuple(sorted({*selection.flows, *flows})),
        tests=tuple(sorted({*selection.tests, *by_rules, *tests})),
        optional=tuple(sorted(flows)),
    )
    reasons = {name: f"the PR changes {listed(sorted(places[name]))}" for name in sorted(places)}
    why = " ".join(_sentences(places, tests, unit_tests.left_out))
    return Choice(widened, why, reasons | tests, unit_tests.left_out)


def is_search_on(selection: Selection, settings: Settings) -> bool:
    is_default = not settings.suites and {*DEFAULT_SUITES} <= {*selection.suites}
    is_selected = is_default or SEARCH_SUITE in settings.suites
    return is_selected and bool(settings.search_minutes) and not selection.keyword


def with_search(
    selection: Selection, settings: Settings, change: Change | None, *, follows_diff: bool = True
) -> Selection:
    """Adds the flows to search: those that use the Python which a PR to ExecuTorch changes."""
    if not is_search_on(selection, settings):
        return selection
    files = change.files if change and layout_of(change.head) else ()
    edits = [f for f in files if f.python and f.kind == "product" and not f.is_cosmetic]
    paths = [PACKAGE_ROOT.sub("", file.path) for file in edits]
    chosen, added = {*(selection.flows or settings.flows)}, set[str]()
    if follows_diff:
        edits = _own_rules(settings, edits)[1]
        added = {n for f in edits for _, rule in _built_in_rules(f, settings) for n in rule.flows}
        added |= {"portable"} if any(path_matches(path, "exir") for path in paths) else set()
    users = {flow for flow in chosen | added if any(_uses(flow, path) for path in paths)}
    searched = users or (chosen if SEARCH_SUITE in settings.suites else set())
    optional = tuple(sorted({*selection.optional, *(searched - chosen)}))
    return replace(selection, searched=tuple(sorted(searched)), optional=optional)


def _uses(flow: str, path: str) -> bool:
    backend = backend_of(flow)
    own = [f"backends/{each}" for each in (*backend.folders, *backend.borrowed)]
    return any(path_matches(path, each) for each in ("exir", SHARED_PASSES, *own))


def _sentences(
    places: Mapping[str, set[str]], tests: Collection[str], left_out: Mapping[str, str]
) -> Iterator[str]:
    if places:
        changed = in_full(sorted(set().union(*places.values())))
        yield f"Also selected {in_full(sorted(places))}, since the PR changes {changed}."
    if tests:
        yield f"Unit tests: {in_full(map(posixpath.basename, tests))}."
    for why in dict.fromkeys(left_out.values()):
        names = [posixpath.basename(path) for path in left_out if left_out[path] == why]
        yield f"Left out {counted(len(names), 'test file')}, since {why}: {in_full(names)}."


def _own_rules(
    settings: Settings, files: list[FileChange]
) -> tuple[list[tuple[str, PathRule]], list[FileChange]]:
    """The rules of the settings that apply, and the files that they leave to the built-in ones."""
    rules, replaced = [], set()
    for pattern, rule in settings.path_rules().items():
        if matching := {file.path for file in files if path_matches(file.path, pattern)}:
            rules.append((pattern, rule))
            replaced |= matching if rule.replace else set()
    return rules, [file for file in files if file.path not in replaced]


def _lack_of(selection: Selection, test: SourceFile) -> str:
    """Whoever selects a vendor's flow has its SDK, and so gets its unit tests too."""
    selected = set(map(backend_of, selection.flows))
    for backend in backends_at(test.path):
        if backend.sdk and backend not in selected:
            return f"{backend.name} needs {backend.sdk}"
    # Starting pytest takes long, so a file that holds no word of -k is not even imported.
    words = set(re.findall(r"\w+", selection.keyword.lower())) - {"and", "or"}
    text = f"{test.path} {test.text}".lower() if words else ""
    if words and "not" not in words and not any(word in text for word in words):
        return "-k matches nothing there"
    return ""


def _built_in_rules(file: FileChange, settings: Settings) -> Iterator[tuple[str, PathRule]]:
    """Each rule that applies, with the place that it is about."""
    path, backends = PACKAGE_ROOT.sub("", file.path), all_backends()
    if module := FLOW_FILE.fullmatch(path):
        yield path, PathRule(backend_of(module[1]).flows)
    if file.kind != "test" and (folder := LLM_EXPORT.fullmatch(path)):
        yield folder[1], PathRule(tests=(LLM_SUITE,))
    if file.kind != "product":
        return
    for backend in backends_at(path):
        yield "/".join(path.split("/")[:2]), _rule_of(backend, path, settings)
    if not path.endswith(".py"):
        return
    for backend in backends:
        for place in (f"backends/{each}" for each in backend.borrowed):
            if path_matches(path, place):
                yield place, PathRule(backend.shared_code_flows)
    if path_matches(path, SHARED_PASSES):
        yield SHARED_PASSES, PathRule(tuple(f for b in backends for f in b.shared_code_flows))
    if SHARED_QUANTIZATION.search(path):
        yield path, PathRule(tuple(f for b in backends for f in b.quantizer_flows))


def _rule_of(backend: Backend, path: str, settings: Settings) -> PathRule:
    if path.endswith((".py", ".fbs")):
        return PathRule(backend.flows)
    # Without a build, no flow would run the native code that changed.
    return PathRule(tuple(flow for flow in backend.flows if settings.build_for([flow])))


def split(selection: Selection, settings: Settings, usual: Collection[str]) -> list[Selection]:
    """Flows run together if they share an environment.

    Those outside `usual` run apart, by backend, so that each part can meet its cached Runs again.
    """

    def grouped(flows: Collection[str], usual: Collection[str]) -> Iterator[Selection]:
        groups: dict[tuple[object, ...], list[str]] = defaultdict(list)
        for name in flows:
            backend, runner = backend_of(name), settings.flow.get(name, FlowSettings()).runner
            apart = "" if name in usual else backend.name
            groups[apart, backend.packages, settings.build_for([name]), runner].append(name)
        for _, names in sorted(groups.items()):
            optional = tuple(name for name in names if name in selection.optional)
            yield Selection(tuple(names), selection.suites, selection.keyword, optional=optional)

    parts = list(grouped(selection.flows, usual))
    # A backend's tests need its packages, and its conftest must not break another's tests.
    tests: dict[object, list[str]] = defaultdict(list)
    for path in selection.tests:
        tests[path if path == LLM_SUITE else backends_at(path)].append(path)
    parts += [Selection(keyword=selection.keyword, tests=tuple(each)) for each in tests.values()]
    if selection.export:
        parts.append(Selection(keyword=selection.keyword, export=selection.export))
    searches = grouped(selection.searched, usual=selection.searched)
    return parts + [Selection(searched=each.flows, optional=each.optional) for each in searches]
