"""The [github] table of the settings."""

from msgspec import Struct


class GitHubSettings(Struct, frozen=True, forbid_unknown_fields=True):
    pass
