from bot.backends import Backend

BACKEND = Backend(
    "qnn",
    folders=("qualcomm",),
    sdk="Qualcomm's QNN SDK",
    sdk_variable="QNN_SDK_ROOT",
    flow_module="qualcomm",
)
