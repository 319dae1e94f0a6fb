"""Sets up both sides of a PR for real, and compares them without running a case."""

import zipfile
from contextlib import ExitStack

from bot.core.compare.comparison import compare
from bot.core.run import RUN_SCHEMA, Case, Environment, Flow, Run, Selection
from bot.core.settings import Settings
from bot.core.usage import Usage, with_commands
from bot.diff.change import change_between
from bot.measure.env.targets import resolve_targets
from bot.system.host import Host


def targets(app, *revisions, build="", python=None):
    selection = Selection(flows=("xnnpack",), suites=("checks",))
    cache = app.home / "cache"
    host = Host(app.root, cache, app.environ, python)
    with ExitStack() as stack:
        return resolve_targets(revisions, selection, Settings(build=build), host, stack)


def run_of(target):
    assert not target.build_error
    versions = target.install.versions
    return Run(
        RUN_SCHEMA,
        "suite",
        Selection(flows=("xnnpack",)),
        {"xnnpack": Flow("xnnpack", built=target.built)},
        (Case("test_a", 0, "xnnpack", "passed"),),
        environment=Environment(torch=versions["torch"], executorch=versions["executorch"]),
        tree=target.commit.tree if target.commit else "",
        sources=target.sources,
        usage=with_commands(Usage(), target.compiled),
        gaps=target.gaps,
    )


def gaps_of(base, head):
    return compare(run_of(base), run_of(head), Settings()).report.gaps


def gaps(app, head, **options):
    return gaps_of(*targets(app, "main", head, **options))


def runs_of(base, head):
    """As `drpte run` gives them, with the Change."""
    change = change_between(base.commit, head.commit)
    return run_of(base), change.recorded_in(run_of(head), head.install.python)


def report_of(app, head, build=""):
    runs = runs_of(*targets(app, "main", head, build=build))
    return compare(*runs, Settings(build=build)).report


def write_wheel(folder, name, version, text="", module=None, needs=(), files=()):
    """A real wheel with next to nothing in it, which installs in a moment."""
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{module or name}/__init__.py", "")
        wheel.writestr(f"{module or name}/version.py", text)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        metadata += "".join(f"Requires-Dist: {each}\n" for each in needs)
        for path, content in dict(files).items():
            wheel.writestr(path, content)
        wheel.writestr(f"{info}/METADATA", metadata)
        tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        wheel.writestr(f"{info}/WHEEL", tags)
        wheel.writestr(f"{info}/RECORD", f"{module or name}/__init__.py,,\n")
