from bot.backends import Backend

BACKEND = Backend(
    "vulkan",
    folders=("vulkan",),
    flows=("vulkan", "vulkan_static_int8_per_channel"),
    is_in_wheel=False,
    reasons="executorch.backends.vulkan.partitioner.vulkan_partitioner"
    ":VulkanSupportedOperators.log_skip",
)
