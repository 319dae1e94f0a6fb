from bot.backends import Backend

PARTITIONER = "executorch.backends.apple.coreml.partition.coreml_partitioner"
SUPPORT = f"{PARTITIONER}:_OperatorsSupportedForCoreMLBackend"

BACKEND = Backend(
    "coreml",
    folders=("apple",),
    flows=("coreml", "coreml_static_int8"),
    is_in_wheel=False,
    reasons=(f"{SUPPORT}.is_node_supported", f"{SUPPORT}.log_once"),
)
