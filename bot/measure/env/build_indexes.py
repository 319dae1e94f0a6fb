"""Gives a `build` the user's indexes, whether it installs with uv or with pip."""

import re
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bot.core.errors import InputError
from bot.diff.pins.requirements import Line
from bot.measure.env.indexes import DEFAULT_INDEX, PUBLIC, pips_indexes_for_uv
from bot.measure.env.user_indexes import INDEX_OPTIONS, PYPI, UserIndexes, other_than_pypi

ACCESS_OPTIONS = ("trusted-host", "cert", "client-cert", "keyring-provider", "proxy")


@contextmanager
def build_environ(
    user: UserIndexes, lines: Sequence[Line], checkout: Path
) -> Iterator[dict[str, str]]:
    """The build's environment is new, so variables stand in for the active one's pip.conf."""
    has_default = any(line.option == DEFAULT_INDEX for line in lines)
    has_default |= replace(user, project=checkout).of_uv["index-url"] != user.of_uv["index-url"]
    environ = pips_indexes_for_uv(user, keep_default=has_default)
    pip, uv = user.of_pip, user.of_uv
    options = {name: pip[name] + uv[name] for name in INDEX_OPTIONS}
    options |= {name: pip[name] for name in ACCESS_OPTIONS}
    del options["index-url"][1:]
    with ExitStack() as stack:
        default = "".join(options["index-url"]) or PYPI
        if other_than_pypi(uv["extra-index-url"]) and default.startswith("http"):
            options["index-url"] = [stack.enter_context(_public_names_of(default, user))]
            options["extra-index-url"] = other_than_pypi(options["extra-index-url"])
            environ |= _without_proxy_for_loopback(environ)
        for name, values in options.items():
            if values:
                environ[f"PIP_{name.upper().replace('-', '_')}"] = " ".join(values)
        yield environ


def _without_proxy_for_loopback(environ: Mapping[str, str]) -> dict[str, str]:
    hosts = f"127.0.0.1,{environ.get('no_proxy') or environ.get('NO_PROXY', '')}"
    return {**environ, "no_proxy": hosts, "NO_PROXY": hosts}


@contextmanager
def _public_names_of(index: str, user: UserIndexes) -> Iterator[str]:
    """Yields an address on loopback that leads to `index`, except for private names.

    pip takes the highest version on any index, which may be a stranger's. uv stops at the first
    index that has the name. So a name is public if uv gets as far as its default index.
    """
    public, token = set(PUBLIC), secrets.token_hex()
    environ = _without_proxy_for_loopback(user.environ)

    class Filter(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            request = re.fullmatch(rf"/{token}/(pip|uv)/(\w[\w.-]*)/", self.path)
            asker, name = request.groups() if request else ("", "")
            if asker == "uv":
                public.add(name)
            elif asker and name not in public:
                with suppress(InputError):  # No index has this version, so uv builds nothing.
                    user.resolve(f"{name}==0.dev0", environ | {DEFAULT_INDEX: f"{url}/uv"})
            leads_on = asker == "pip" and name in public
            self.send_response_only(HTTPStatus.FOUND if leads_on else HTTPStatus.NOT_FOUND)
            if leads_on:
                self.send_header("Location", f"{index.rstrip('/')}/{name}/")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Filter) as server:
        url = f"http://127.0.0.1:{server.server_port}/{token}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{url}/pip"
        finally:
            server.shutdown()
