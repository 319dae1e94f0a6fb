"""Groups each .pte file with the .ptd files that hold its weights."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from bot.core.errors import InputError
from bot.formats.files import name_of, reading
from bot.formats.pte.layout import FileLayout
from bot.formats.pte.measuring import Layouts
from bot.formats.pte.parser import PTD_MAGIC, PTE_MAGIC
from bot.formats.pte.reader import read_layout


class WeightsNotFoundError(InputError):
    """A program's size is unknown, since its .ptd files are absent or in doubt."""


def is_program(path: Path) -> bool:
    return path.suffix.lower() in (".pte", ".bpte")


def is_data(path: Path) -> bool:
    return path.suffix.lower() == ".ptd"


def is_exported(path: Path) -> bool:
    return is_program(path) or is_data(path)


def grouped(root: Path, files: Sequence[Path]) -> dict[str, Layouts]:
    groups, faults = readable_groups(root, files)
    if faults:
        raise next(iter(faults.values()))
    return groups


def readable_groups(
    root: Path, files: Sequence[Path]
) -> tuple[dict[str, Layouts], dict[Path, InputError]]:
    """Groups each program with its data, or a .ptd file by itself. Also returns each fault."""
    paths = sorted({file if file.is_relative_to(root) else root / file for file in files})
    layouts, faults, groups = {}, {}, {}
    for path in filter(is_exported, paths):
        try:
            layouts[path] = read_layout(path, PTD_MAGIC if is_data(path) else PTE_MAGIC)
        except InputError as error:
            faults[path] = error
    data = {path: layout for path, layout in layouts.items() if is_data(path)}
    holders, bad_data = _files_by_key(data), list(filter(is_data, faults))
    for path in filter(is_program, layouts):
        try:
            # A program would look smaller without a file that may hold its weights.
            for file in (each for each in bad_data if each.parent == path.parent):
                if file.stem == path.stem or _may_use_unlisted_data(layouts[path]):
                    raise WeightsNotFoundError(f"{file} may hold its weights, and was not read.")
            groups[path] = {path: layouts[path]} | _data_of(path, layouts[path], data, holders)
        except InputError as error:
            faults[path] = error
    used = {path for group in groups.values() for path in group}
    # A program and its bundle have one name, and count as one.
    programs = Counter(folder for folder, _ in {(path.parent, path.stem) for path in groups})
    # A folder's only program gets its unclaimed .ptd files, if it may use them at run time.
    sole_programs = {
        path.parent: path
        for path, group in groups.items()
        if programs[path.parent] == 1 and _may_use_unlisted_data(group[path])
    }
    bad_programs = {path.parent: path for path in filter(is_program, faults)}
    for path in sorted(data.keys() - used):
        if owner := bad_programs.get(path.parent):
            faults[path] = WeightsNotFoundError(f"It may belong to {owner}, which was not read.")
        else:
            groups.setdefault(sole_programs.get(path.parent, path), {})[path] = data[path]
    named = {name_of(path.relative_to(root)): group for path, group in sorted(groups.items())}
    return named, faults


def layouts_of(path: Path, magic: bytes) -> Layouts:
    """The layout of one file and, for a program, of the .ptd files beside it that it uses."""
    layout = read_layout(path, magic)
    if magic == PTD_MAGIC:
        return {path: layout}
    with reading(path.parent):
        neighbours = sorted(file for file in path.parent.iterdir() if not file.name.startswith("."))
    beside = list(filter(is_data, neighbours))
    others = {file.stem for file in neighbours if is_program(file)} - {path.stem}
    takes_all = _may_use_unlisted_data(layout) and not others
    own = {file: read_layout(file, PTD_MAGIC) for file in beside if file.stem == path.stem}
    if takes_all or _missing_keys(layout, own):
        own |= {file: read_layout(file, PTD_MAGIC) for file in beside if file not in own}
    used = _data_of(path, layout, own, _files_by_key(own)) | (own if takes_all else {})
    unclaimed = [file for file in beside if file not in used and file.stem not in others]
    if unclaimed and _may_use_unlisted_data(layout):
        raise WeightsNotFoundError(
            f"{unclaimed[0]} may hold weights of {path}, or of another program beside it. "
            "Give each model its own folder, or compare the folders."
        )
    return {path: layout} | used


def _may_use_unlisted_data(program: FileLayout) -> bool:
    """drpte finds keys only in XNNPACK's blobs. A backend such as CUDA asks at run time."""
    backends = {name for method in program.methods.values() for name in method.delegate_calls}
    return bool(backends - {"XnnpackBackend"})


def _missing_keys(program: FileLayout, data: Layouts) -> set[str]:
    return program.wanted_keys.difference(program.keys, *(each.keys for each in data.values()))


def _files_by_key(data: Layouts) -> dict[str, list[Path]]:
    holders = defaultdict(list)
    for path, layout in data.items():
        for key in layout.keys:
            holders[key].append(path)
    return holders


def _data_of(
    path: Path, program: FileLayout, data: Layouts, holders: Mapping[str, list[Path]]
) -> Layouts:
    """A program names its external weights, but not the files that hold them."""
    chosen = {file: data[file] for file in map(path.with_suffix, (".ptd", ".PTD")) if file in data}
    # Keys with one holder go first: that file often settles the others too.
    for key in sorted(
        _missing_keys(program, chosen), key=lambda key: (len(holders.get(key, ())), key)
    ):
        files = holders.get(key, [])
        if any(file in chosen for file in files):
            continue
        files = [file for file in files if file.parent == path.parent] or files
        if not files:
            raise WeightsNotFoundError(
                f"{path} keeps its weights ({key[:64]!r}) in a .ptd file that is not with it. "
                "Put that file in the same folder."
            )
        if len(files) > 1:
            raise WeightsNotFoundError(
                f"Both {files[0]} and {files[1]} hold weights that {path} names. "
                f"Name the right one {path.stem}.ptd, or give each model its own folder."
            )
        chosen[files[0]] = data[files[0]]
    return chosen
