from bot.backends import Backend

BACKEND = Backend(
    "xnnpack",
    folders=("xnnpack",),
    flows=(
        "xnnpack",
        "xnnpack_dynamic_int8_per_channel",
        "xnnpack_static_int8_per_channel",
        "xnnpack_static_int8_per_tensor",
    ),
    reasons="executorch.exir.backend.utils:WhyNoPartition.__call__",
)
