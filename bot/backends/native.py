from bot.backends import Backend

BACKEND = Backend("native", folders=("native",))
