from bot.backends import Backend

BACKEND = Backend(
    "cortex_m",
    folders=("cortex_m", "arm"),
    flows=("cortex_m",),
    packages=("executorch[ethos-u]",),
    is_in_wheel=False,
    simulators={"cortex_m": "FVP_Corstone_SSE-300_Ethos-U55"},
    kernel_namespace="cortex_m",
    unregistered={"cortex_m": "CORTEX_M_TEST_FLOW"},
)
