"""Finds the pins that a PR moves and that its two sides did not follow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bot.core.run import Gap, Pin, Run
from bot.core.words import listed, named

Move = tuple[list[Pin], list[Pin]]  # one package's lines in one file, before and after


def moved_pins(base: Sequence[Pin], head: Sequence[Pin]) -> list[Move]:
    moves: dict[tuple[str, str], Move] = defaultdict(lambda: ([], []))
    for side, (ours, theirs) in enumerate([(base, head), (head, base)]):
        unchanged = {(pin.file, pin.line) for pin in theirs}
        for pin in ours:
            if (pin.file, pin.line) not in unchanged:
                moves[pin.name, pin.file][side].append(pin)
    # To repeat a line in another file, or to drop such a repeat, moves nothing.
    on_both = {pin.line for pin in base} & {pin.line for pin in head}
    return [
        (old, new)
        for _, (old, new) in sorted(moves.items())
        if (old and new) or any(pin.line not in on_both for pin in old + new)
    ]


def pin_gaps(base: Run, head: Run) -> Iterator[Gap]:
    before, after = (run.sources.pins if run.sources else None for run in (base, head))
    if before is None or after is None:
        return
    files = defaultdict(list)
    for old, new in moved_pins(before, after):
        if old and new and old[0].name and not any(pin.ran for pin in old + new):
            continue  # neither side has the package, so no case can depend on its version
        # Only an installer can tell what a package becomes once nothing pins it.
        if not all(pin.met and (new or pin.followed) for pin in old + new):
            files[_sentence(old, new, base, head)].append((old + new)[0].file)
    for detail, paths in files.items():
        yield Gap("pins", detail, files=tuple(paths))


def _sentence(old: list[Pin], new: list[Pin], base: Run, head: Run) -> str:
    before, after = (listed(pin.line for pin in pins) for pins in (old, new))
    change = f"moves {before} to {after}" if old else f"adds {after}"
    name = (old + new)[0].name or "executorch"
    versions = [
        getattr(run.environment, name) if name in ("torch", "executorch") else pin.ran
        for run, pin in ((base, (old or new)[0]), (head, (new or old)[0]))
    ]
    first, second = (named(f"{name} {each}" if each else f"no {name}") for each in versions)
    ran = f"The base ran with {first} and the head with {second}"
    return (
        f"The PR {change if new else f'drops {before}'}. "
        f"{f'Both sides ran with {first}' if first == second else ran}. "
        "Set `build` to a command that installs what the PR asks for."
    )
