"""Prints what a Python environment holds, as JSON. Imports nothing from it, so it is quick."""

import importlib.metadata
import importlib.util
import json
import platform
import sys

spec = importlib.util.find_spec("executorch")
packages = [
    {
        "name": distribution.metadata["Name"] or "",
        "version": distribution.version or "",
        "url": json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""),
        "files": distribution.read_text("RECORD")
        if distribution.read_text("direct_url.json")
        else "",
        "modules": (distribution.read_text("top_level.txt") or "").split(),
        "requires": distribution.requires or [],
    }
    for distribution in importlib.metadata.distributions()
]
description = {
    "python": platform.python_version(),
    "platform": f"{sys.platform}-{platform.machine()}",
    "executorch": list(spec.submodule_search_locations or []) if spec else [],
    "packages": packages,
    "path": sys.path,
}
print(json.dumps(description))
