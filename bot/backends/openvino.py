from bot.backends import Backend

BACKEND = Backend(
    "openvino",
    folders=("openvino",),
    flows=("openvino", "openvino_int8"),
    packages=("executorch[openvino]", "nncf==3.1.0"),
    variables={"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1", "CI": "true"},
    needs_fresh_workers=True,  # it numbers nodes by a counter that is never reset
)
