"""A Python environment that holds torch and a built ExecuTorch."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlparse

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import bot
from bot.core.digests import digest
from bot.core.errors import InputError
from bot.core.run import Environment
from bot.diff.git import Commit
from bot.diff.pins.requirements import PROJECT_FILE, PROJECT_NAME

PACKAGE = Path(bot.__file__).parent
PROBE_FOLDER = PACKAGE / "probe"
NEEDED = ("executorch", "torch", "pytest")
BINARY = re.compile(r"\.(so(\.\d+)*|dylib|metallib|spv)$|^data/(bin|lib)/|^version\.py$")
SOURCE = re.compile(r"\.(py|pyi|fbs|yaml|glsl|b64)$")
SKIPPED_FOLDERS = {"__pycache__", "third-party", "cmake-out", ".git"}
# These steer torch, ExecuTorch, an SDK or the native libraries under them, whose reads are unseen.
STEERING_VARIABLES = re.compile(
    r"ET_|EXECUTORCH_|TORCH|PYTORCH_|ATEN_|QNN_|OPENVINO_|NXP_|FLATC_|VK_"
    r"|MKL_|ONEDNN_|DNNL_|FBGEMM_|OPENBLAS_CORETYPE|NPY_|LD_PRELOAD|GLIBC_TUNABLES"
)


class Package(msgspec.Struct):
    name: str
    version: str
    url: str
    modules: list[str]
    requires: list[str]
    files: str | None = None  # with their digests, if it came from a folder or a URL

    def __post_init__(self) -> None:
        # Only setuptools lists a package's modules. The other builders go by its name.
        self.modules = self.modules or [canonicalize_name(self.name).replace("-", "_")]

    @property
    def folder(self) -> Path | None:
        """The folder that the package was installed from, if that is on this machine."""
        url = urlparse(self.url)
        return Path(unquote(url.path)).resolve() if url.scheme == "file" else None


class Description(msgspec.Struct):
    python: str
    platform: str
    executorch: list[str]
    packages: list[Package]
    path: list[str]


@dataclass(frozen=True)
class Install:
    python: Path
    description: Description
    layer: Path | None = None  # a site-packages of drpte's own, with what a flow or test adds

    @classmethod
    def of(cls, python: Path, environ: Mapping[str, str], layer: Path | None = None) -> "Install":
        search_path = os.pathsep.join(map(str, filter(None, [layer, environ.get("PYTHONPATH")])))
        try:
            result = subprocess.run(
                [python, "-B", "-"],
                input=(PROBE_FOLDER / "describe.py").read_bytes(),
                capture_output=True,
                check=True,
                cwd="/",  # a checkout named "executorch" would pass for the package
                env={**environ, "PYTHONPATH": search_path},
                timeout=300,
            )
            description = msgspec.json.decode(result.stdout.splitlines()[-1], type=Description)
        except (OSError, IndexError, subprocess.SubprocessError, msgspec.DecodeError):
            raise InputError(
                f"{python} is not a working Python. Give --python an interpreter or its venv."
            ) from None
        return cls(python, description, layer)

    @cached_property
    def versions(self) -> dict[str, str]:
        # Of two copies of a package, the first on the path counts.
        packages = reversed(self.description.packages)
        return {canonicalize_name(package.name): package.version for package in packages}

    @property
    def missing(self) -> list[str]:
        return [name for name in NEEDED if name not in self.versions]

    def expanded(self, package: str) -> list[Requirement]:
        """Turns `executorch[extra]` into what this release of it asks for there."""
        wanted = Requirement(package)
        if wanted.name != "executorch":
            return [wanted]
        needs = [each for extra in wanted.extras for each in self.executorch_needs(extra)]
        return [Requirement(f"{n.name}{n.specifier}") for n in needs if "extra" in str(n.marker)]

    def executorch_needs(self, extra: str = "") -> list[Requirement]:
        declared = (p.requires for p in self.description.packages if p.name == "executorch")
        needs = map(Requirement, next(declared, []))
        return [each for each in needs if not each.marker or each.marker.evaluate({"extra": extra})]

    def require_complete(self) -> "Install":
        if self.missing:
            raise InputError(
                f"{self.python} has no {', '.join(self.missing)}. Install drpte with its `suite` "
                "extra, or name another environment with --python."
            )
        return self

    @cached_property
    def package(self) -> Path:
        for folder in map(Path, self.description.executorch):
            if (folder / "version.py").exists():
                return folder
        raise InputError(f"The executorch in {self.python} is not built. Install it again.")

    def files(self) -> Iterator[str]:
        """The package's sources and binaries. Follows links, as an editable install needs."""
        for folder, subfolders, names in os.walk(self.package, followlinks=True):
            prefix = f"{folder}/"[len(str(self.package)) + 1 :]
            subfolders[:] = sorted(set(subfolders) - SKIPPED_FOLDERS) if len(prefix) < 300 else []
            for name in sorted(names):
                path = prefix + name
                if (BINARY.search(path) or SOURCE.search(path)) and Path(folder, name).is_file():
                    yield path

    def own_modules(self, commit: Commit) -> list[str]:
        """Each side must import its own commit's copy of these, the repository's own packages.

        A package is its own if it was installed from the checkout, or has the name of one there.
        """
        files = commit.read([path for path in commit.entries if PROJECT_FILE.search(path)])
        declared = (name for _, text in files for name in PROJECT_NAME.findall(text or b""))
        names = {canonicalize_name(name.decode()) for name in declared}
        root = commit.repository.root
        return [
            module
            for package in self.description.packages
            if (name := canonicalize_name(package.name)) in names
            or (package.folder and package.folder.is_relative_to(root) and package.folder.is_dir())
            if name not in (*NEEDED, "drpte", "torchao") and not name.startswith("pytorch")
            for module in self._copied_modules(package) or package.modules
        ]

    def _copied_modules(self, package: Package) -> list[str]:
        """A module need not have its package's name, so this reads the installer's record."""
        pattern = f"{canonicalize_name(package.name).replace('-', '_')}-*.dist-info/RECORD"
        records = [file for folder in self.description.path for file in Path(folder).glob(pattern)]
        listing = records[0].read_text("utf-8") if records else ""
        return sorted(set(re.findall(r"(?m)^([A-Za-z]\w*)(?:/.*)?\.py,", listing)))

    @property
    def binaries_commit(self) -> str:
        version_file = (self.package / "version.py").read_text(encoding="utf-8")
        commit = re.search(r"git_version.*=\s*['\"](\w+)['\"]", version_file)
        return commit[1] if commit else ""

    def environment(self, environ: Mapping[str, str], *, overlaid: bool) -> Environment:
        # An install can be rebuilt or edited in place, so its version alone proves nothing.
        contents = hashlib.sha256()
        for path in self.files():
            if not overlaid or BINARY.search(path):
                contents.update(path.encode() + (self.package / path).read_bytes())
        unrelated = {"drpte", "pip", "uv"}
        python, platform = self.description.python, self.description.platform
        packages = sorted(f"{n}=={v}" for n, v in self.versions.items() if n not in unrelated)
        # A package that came from no index can change while its version stays.
        packages += sorted(
            p.files for p in self.description.packages if p.files and p.name not in unrelated
        )
        variables = sorted(f"{n}={v}" for n, v in environ.items() if STEERING_VARIABLES.match(n))
        return Environment(
            python=python,
            platform=platform,
            torch=self.versions["torch"],
            executorch=self.versions["executorch"],
            binaries_commit=self.binaries_commit,
            digest=digest([python, platform, contents.hexdigest(), *packages, *variables]),
        )
