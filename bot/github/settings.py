"""The file .github/drpte.toml: the core's settings, and the [github] table."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from bot.backends import pip_flows
from bot.core.errors import InputError
from bot.core.settings import Settings

SETTINGS_PATH = ".github/drpte.toml"

WorkflowFile = Annotated[str, Meta(pattern=r"^[\w.-]+\.ya?ml$")]


class GitHubSettings(Struct, frozen=True, forbid_unknown_fields=True):
    workflows: Annotated[tuple[WorkflowFile, ...], Meta(min_length=1)] = ("drpte.yml",)
    artifacts: tuple[str, ...] = ("drpte-run-*", "test-report-*")
    login: str = "github-actions[bot]"
    prefix: Annotated[str, Meta(pattern=r"^[/@!][\w-]{1,39}$")] = "/drpte"
    silent_when_clean: bool = False
    all_flows: tuple[str, ...] = pip_flows()
    allowed_labels: tuple[str, ...] = ("release notes: *",)
    release_notes: Literal["off", "suggest", "apply"] = "off"
    release_note_paths: dict[str, str] = {}
    runner: Annotated[str, Meta(min_length=1)] = "ubuntu-latest"
    shard_minutes: Annotated[float, Meta(gt=0)] = 20
    max_shards: Annotated[int, Meta(ge=1, le=256)] = 16


class FileSettings(Settings, frozen=True):
    github: GitHubSettings = GitHubSettings()


def parse_settings(content: bytes, name: str = SETTINGS_PATH) -> FileSettings:
    try:
        settings = msgspec.toml.decode(content.decode("utf-8-sig"), type=FileSettings)
        settings.budget_bytes()
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: {error}. docs/settings.md lists every setting.") from None
    return settings
