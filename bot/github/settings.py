"""The file .github/drpte.toml: the core's settings, and the [github] table."""

from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from bot.backends import pip_flows
from bot.core.errors import InputError
from bot.core.settings import Settings

SETTINGS_PATH = ".github/drpte.toml"
WORKFLOWS = ".github/workflows"
MEASURER, PUBLISHER, TIMER = "drpte.yml", "drpte-publish.yml", "drpte-timer.yml"
RECORDER, KEEPER = "drpte-history.yml", "drpte-baselines.yml"
ACTIONS_BOT = "github-actions[bot]"

WorkflowFile = Annotated[str, Meta(pattern=r"^[\w.-]+\.ya?ml$")]
# Other names would steer the action's own steps, or are ones that GitHub allows no secret.
SECRET_NAME = r"\A(?!GITHUB_|RUNNER_|ACTIONS_|DRPTE_|INPUT_|GH_TOKEN\Z)[A-Z_][A-Z0-9_]*\Z"


class GitHubSettings(Struct, frozen=True, forbid_unknown_fields=True):
    workflows: Annotated[tuple[WorkflowFile, ...], Meta(min_length=1)] = (MEASURER,)
    artifacts: tuple[str, ...] = ("drpte-run-*", "test-report-*")
    login: str = ACTIONS_BOT
    prefix: Annotated[str, Meta(pattern=r"^[/@!][\w-]{1,39}$")] = "/drpte"
    silent_when_clean: bool = False
    history: bool = False
    all_flows: tuple[str, ...] = pip_flows()
    allowed_labels: tuple[str, ...] = ("release notes: *",)
    release_notes: Literal["off", "suggest", "apply"] = "off"
    release_note_paths: dict[str, str] = {}
    runner: Annotated[str, Meta(min_length=1)] = "ubuntu-latest"
    python: str = ""
    secrets: tuple[Annotated[str, Meta(pattern=SECRET_NAME)], ...] = ()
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


def salvaged_settings(content: bytes) -> FileSettings:
    """Keeps the sound [github] keys of a broken file, so that the bot still finds its comments."""
    text, kept = content.decode("utf-8-sig", "replace"), dict[str, Any]()
    # The file may be no TOML at all, so each line is tried by itself too.
    for piece in (*(f"[github]\n{line}" for line in text.splitlines()), text):
        with suppress(ValueError, RecursionError, msgspec.DecodeError, KeyError, AttributeError):
            for key, value in msgspec.toml.decode(piece)["github"].items():
                with suppress(msgspec.ValidationError):
                    msgspec.convert({key: value}, GitHubSettings)
                    kept[key] = value
    return FileSettings(github=msgspec.convert(kept, GitHubSettings))
