"""Keeps what a YAML text gives. ExecuTorch parses a long one, in pure Python, at each import."""

import contextlib
import importlib
from pathlib import Path
from typing import Any

from ..memory import remembered

LEAST_CHARACTERS = 10_000


def parse_yaml_once(cache: Path) -> None:
    with contextlib.suppress(ImportError, AttributeError):
        yaml = importlib.import_module("ruamel.yaml")
        load, version = yaml.YAML.load, yaml.__version__

        def load_once(parser: Any, stream: Any) -> Any:
            if type(stream) is not str or len(stream) < LEAST_CHARACTERS or parser.typ != ["safe"]:
                return load(parser, stream)
            settings = version, parser.version, parser.pure, parser.allow_duplicate_keys
            return remembered(
                cache, ascii((settings, stream)).encode(), lambda: load(parser, stream)
            )

        yaml.YAML.load = load_once
