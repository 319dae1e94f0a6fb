"""What a diff points at: statements to reach, ops to hold, and properties to vary."""

import ast
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bot.core.usage import IMPORTING, TOP_LEVEL, Block, Usage
from bot.diff.change import FileChange
from bot.diff.lines import python_lines
from bot.diff.paths import kind_of
from bot.diff.python import UNREADABLE, parsed
from bot.search.ops import Ops, Weights, mentions
from bot.suites.generated.recipes import VARIATIONS

BASE, HEAD = 0, 1
Site = tuple[int, str, str, int]  # a side, a path, a block, and a number in that block

# How much a clue counts, by how near to the change it lies.
LINES, FUNCTION, CLASS, FILE, NEIGHBOUR = 8, 3, 2, 0.7, 0.7
GUARD = 7  # the conditions on the way to the change
TITLE = 9  # the name of the changed file, class or function
TEST = 2.9  # the unit tests that use such a name
MOST_GUARDS = 3
MOST_NEIGHBOURS = 8  # a name that more files use says little about any of them
NUMBER = re.compile(r"(?<![\w.\[])\d{1,4}(?![\w.])")
IDENTIFIER = re.compile(r"\b[A-Za-z_]\w{7,}")
ARGUMENT = re.compile(r"\b[a-z][a-z_]{2,20}\b|(?<=args\[)\d")
COMMENT = re.compile(r'(?s:""".*?""")|#.*')


@dataclass
class Aim:
    """With no diff, it points at nothing."""

    changed: dict[tuple[int, str, str], set[int]] = field(default_factory=dict)  # by side and block
    blocks: set[Block] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)
    imported: set[Block] = field(default_factory=set)  # the changed blocks that run at import
    is_confined: bool = False  # whether only the bodies of functions changed
    keys: Weights = field(default_factory=dict)  # of ops, as `key_of` spells them
    groups: Weights = field(default_factory=dict)  # of variations
    guarded: set[str] = field(default_factory=set)  # the groups that the way to the change names
    numbers: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # which may be those of an op's arguments
    tests: Weights = field(default_factory=dict)  # the tests and test files that lead to it

    def weight(self, statement: Site) -> float:
        side, path, block, number = statement
        if (path, block) not in self.blocks:
            return FILE if path in self.paths else 0
        distances = (abs(number - each) for each in self.changed.get((side, path, block), ()))
        distance = min(distances, default=3)
        return max(CLASS, LINES / (1.5 + distance / 4)) if distance else LINES

    def note_imports(self, usage: Usage) -> None:
        """A function that fills a table as it is imported changes models that never call it."""
        self.imported = {b for b in self.blocks if b[1] == TOP_LEVEL or IMPORTING in usage.users(b)}
        self.is_confined &= not self.imported

    def may_differ(self, ran: Iterable[Site]) -> bool:
        return not self.is_confined or any(each[1:3] in self.blocks for each in ran)

    def is_changed(self, statement: Site) -> bool:
        return statement[3] in self.changed.get(statement[:3], ())


def aim_at(files: Sequence[FileChange], sources: Mapping[str, str], ops: Ops) -> Aim:
    """`sources` are the files that the flows can use and their unit tests, by path."""
    aim, keys, groups = Aim(), defaultdict[str, float](float), defaultdict[str, float](float)
    cues = {each.group: set[str]() for each in VARIATIONS.values()}
    for each in VARIATIONS.values():
        cues[each.group].add(each.cue)
    numbers, names = set[int](), set[str]()
    aim.is_confined = bool(files) and all(f.python and f.python.reach is not None for f in files)
    for file in files:
        aim.paths.add(file.path)
        aim.blocks |= {(file.path, name) for side in file.blocks for name in side}
        with suppress(*UNREADABLE):
            _add_statements(aim, file)
            for weight, code, name in _clues(file, sources):
                if weight == TITLE:
                    aim.tests |= dict.fromkeys(_tests_of(name, sources), FUNCTION)
                named = mentions(code) + Counter(ops.in_name(name))
                spread = sum(map(math.sqrt, named.values())) ** (0.6 if weight > 1 else 1)
                for key, count in named.items():
                    keys[key] = max(keys[key], min(weight, weight * math.sqrt(count) / spread))
                for group, patterns in cues.items() if FUNCTION <= weight <= LINES else ():
                    if not re.search("|".join(patterns), f"{code} {name}"):
                        continue
                    if weight == GUARD:
                        aim.guarded.add(group)
                    else:
                        groups[group] = max(groups[group], weight)
                numbers |= {*map(int, NUMBER.findall(code))} if weight == LINES else set()
                names |= {*ARGUMENT.findall(code)} if weight in (LINES, GUARD) else set()
    aim.keys, aim.groups, aim.names = dict(keys), dict(groups), sorted(names)
    aim.numbers = sorted({each + step for each in numbers if each > 1 for step in (-1, 0, 1)})
    return aim


def _add_statements(aim: Aim, file: FileChange) -> None:
    """What the PR removes can be reached on the base alone."""
    texts = file.old or b"", file.new or b""
    for side in (BASE, HEAD):
        for line in python_lines(texts[1 - side], texts[side], file.lines[side]):
            if line.number and line.block != TOP_LEVEL:
                aim.changed.setdefault((side, file.path, line.block), set()).add(line.statement)


def _clues(file: FileChange, sources: Mapping[str, str]) -> Iterator[tuple[float, str, str]]:
    """Each is a weight, some code, and the name of what holds that code."""
    stem = PurePosixPath(file.path).stem
    names, titles = set(), {stem}
    for content, lines in zip((file.old, file.new), file.lines, strict=True):
        text = (content or b"").decode(errors="replace")
        changed = COMMENT.sub("", b"\n".join(lines.values()).decode(errors="replace"))
        yield from ((LINES, changed, ""), (FILE, COMMENT.sub("", text), ""))
        names |= set(IDENTIFIER.findall(changed))
        for node in ast.walk(tree := parsed(content or b"")):
            if not isinstance(node, ast.FunctionDef | ast.ClassDef):
                continue
            span = range(node.lineno, (node.end_lineno or 0) + 1)
            if any(number in span for number in lines):
                code = COMMENT.sub("", "\n".join(text.split("\n")[span[0] - 1 : span[-1]]))
                yield CLASS if isinstance(node, ast.ClassDef) else FUNCTION, code, node.name
                titles.add(node.name)
                if isinstance(node, ast.FunctionDef):
                    yield GUARD, _guards(node, min(n for n in lines if n in span), tree), ""
    yield from ((TITLE, "", title) for title in titles)
    for title in titles:
        yield TEST, "\n".join(sources[path] for path in _tests_of(title, sources)), ""
    # The files that define or use a name of the change say which ops lead to it.
    others = {p: text for p, text in sources.items() if p != file.path and kind_of(p) != "test"}
    for name in names | titles - {stem}:
        users = {path: text for path, text in others.items() if name in text}
        owners = [path for path in users if re.search(rf"(class|def) {name}\b", users[path])]
        for path in owners if len(owners) == 1 else ():
            yield NEIGHBOUR * 2, users[path], PurePosixPath(path).stem
        for path in users if len(users) <= MOST_NEIGHBOURS else ():
            yield NEIGHBOUR, users[path], PurePosixPath(path).stem


def _tests_of(title: str, sources: Mapping[str, str]) -> list[str]:
    word = re.compile(rf"\b{re.escape(title)}\b")
    users = (path for path, text in sources.items() if title in text and word.search(text))
    tests = [path for path in users if kind_of(path) == "test"]
    return tests if len(tests) <= MOST_NEIGHBOURS else []


def _guards(function: ast.FunctionDef, line: int, module: ast.Module) -> str:
    """The last conditions before the line, and the tables and helpers of the file that they use."""
    branches = (each for each in ast.walk(function) if isinstance(each, ast.If | ast.While))
    tests = sorted((each.test for each in branches if each.lineno < line), key=lambda t: t.lineno)
    code = "\n".join(map(ast.unparse, tests[-MOST_GUARDS:]))
    used = set(IDENTIFIER.findall(code))
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.Assign | ast.AnnAssign):
            text = ast.unparse(node)
            title = node.name if isinstance(node, ast.FunctionDef) else re.split(r"[ :]", text)[0]
            code += f"\n{COMMENT.sub('', text)}" if title.removeprefix("self.") in used else ""
    return code
