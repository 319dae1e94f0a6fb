from bot.backends import Backend

PARTITIONER = "executorch.backends.vulkan.partitioner.vulkan_partitioner"
BUILDER = "executorch.backends.vulkan.serialization.vulkan_graph_builder"

BACKEND = Backend(
    "vulkan",
    folders=("vulkan",),
    flows=("vulkan", "vulkan_static_int8_per_channel"),
    borrowed=("xnnpack/_passes/fuse_batch_norm.py",),
    shared_code_flows=("vulkan",),
    minutes=30,
    is_in_wheel=False,
    weights=(f"{BUILDER}:VkGraphBuilder.maybe_add_constant_tensor",),
    lowers_in_python=True,
    reasons=(f"{PARTITIONER}:VulkanSupportedOperators.log_skip",),
)
