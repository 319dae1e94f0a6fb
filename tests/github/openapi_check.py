"""Checks the requests on stdin against GitHub's description. Runs in .tools/python."""

import json
import re
import sys
from pathlib import Path

from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest

description = json.loads(Path(sys.argv[1]).read_text())
description["servers"] = [{"url": "http://127.0.0.1"}]
api = OpenAPI.from_dict(description, config=Config(spec_validator_cls=None))


def known_parameters(verb, path):
    """openapi-core lets a misspelt query parameter pass."""
    for template, item in description["paths"].items():
        if verb in item and re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", template), path):
            for parameter in item[verb].get("parameters", []):
                shared = description["components"]["parameters"]
                yield shared.get(parameter.get("$ref", "").rpartition("/")[2], parameter)["name"]


for verb, path, query, body in json.load(sys.stdin):
    # A file's path or a ref may hold slashes, which OpenAPI cannot express.
    path = re.sub(r"(/contents/|/git/ref/).*", r"\1name", path)
    data = None if body is None else json.dumps(body).encode()
    request = MockRequest("http://127.0.0.1", verb.lower(), path, args=query, data=data)
    errors = list(api.iter_request_errors(request))
    errors += set(query) - set(known_parameters(verb.lower(), path))
    print(json.dumps([verb, path, [str(error)[:200] for error in errors]]))
