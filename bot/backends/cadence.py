from bot.backends import Backend

BACKEND = Backend("cadence", folders=("cadence",))
