from bot.backends import Backend

PARTITIONER = "executorch.backends.vulkan.partitioner.vulkan_partitioner"

BACKEND = Backend(
    "vulkan",
    folders=("vulkan",),
    flows=("vulkan", "vulkan_static_int8_per_channel"),
    shared_code_flows=("vulkan",),
    is_in_wheel=False,
    reasons=(f"{PARTITIONER}:VulkanSupportedOperators.log_skip",),
)
