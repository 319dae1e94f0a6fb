from bot.backends import Backend

BACKEND = Backend(
    "openvino",
    folders=("openvino",),
    flows=("openvino", "openvino_int8"),
    packages=("openvino>=2025.1,<2026", "nncf==3.1.0"),
)
