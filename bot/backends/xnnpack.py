from bot.backends import Backend

DYNAMIC, STATIC = "xnnpack_dynamic_int8_per_channel", "xnnpack_static_int8_per_channel"

BACKEND = Backend(
    "xnnpack",
    folders=("xnnpack",),
    flows=("xnnpack", DYNAMIC, STATIC, "xnnpack_static_int8_per_tensor"),
    shared_code_flows=("xnnpack", DYNAMIC, STATIC),
    quantizer_flows=(DYNAMIC, STATIC),
    minutes=12,
    traced="XnnpackBackend",
    weights=("executorch.backends.xnnpack.operators.node_visitor:NodeVisitor.define_tensor",),
    lowers_in_python=True,
    reasons=("executorch.exir.backend.utils:WhyNoPartition.__call__",),
)
