from bot.backends import Backend

BACKEND = Backend(
    "coreml", folders=("apple",), flows=("coreml", "coreml_static_int8"), is_in_wheel=False
)
