"""How the probe starts pytest, whatever the commit's own settings say."""

from pathlib import Path

# Two folders named `test` would otherwise be imported as one package.
NAMESPACES = ("-o", "consider_namespace_packages=true")


def pytest_options(root: str | Path) -> list[str]:
    return [
        *("-c", "/dev/null", f"--rootdir={root}", f"--confcutdir={root}", "--capture=no", "-q"),
        *("-p", "no:cacheprovider", "-p", "no:faulthandler", "-p", "no:warnings"),
        # The other styles parse each file of a traceback, which the record takes for running it.
        "--tb=native",
    ]
