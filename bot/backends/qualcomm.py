from bot.backends import Backend

BACKEND = Backend("qnn", folders=("qualcomm",), flow_module="qualcomm")
