"""The [github] table of the settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

WorkflowFile = Annotated[str, Meta(pattern=r"^[\w.-]+\.ya?ml$")]

# The flows that ExecuTorch's wheel can lower with no SDK.
WHEEL_FLOWS = (
    "coreml",
    "coreml_static_int8",
    "portable",
    "vulkan",
    "vulkan_static_int8_per_channel",
    "webgpu",
    "xnnpack",
    "xnnpack_dynamic_int8_per_channel",
    "xnnpack_static_int8_per_channel",
    "xnnpack_static_int8_per_tensor",
)


class GitHubSettings(Struct, frozen=True, forbid_unknown_fields=True):
    workflows: Annotated[tuple[WorkflowFile, ...], Meta(min_length=1)] = ("drpte.yml",)
    artifacts: tuple[str, ...] = ("drpte-run-*", "test-report-*")
    login: str = "github-actions[bot]"
    prefix: Annotated[str, Meta(pattern=r"^[/@!][\w-]{1,39}$")] = "/drpte"
    silent_when_clean: bool = False
    all_flows: tuple[str, ...] = WHEEL_FLOWS
    allowed_labels: tuple[str, ...] = ("release notes: *",)
    release_notes: Literal["off", "suggest", "apply"] = "off"
    release_note_paths: dict[str, str] = {}
    runner: Annotated[str, Meta(min_length=1)] = "ubuntu-latest"
    shard_minutes: Annotated[float, Meta(gt=0)] = 20
    max_shards: Annotated[int, Meta(ge=1, le=256)] = 16
