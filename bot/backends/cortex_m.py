from bot.backends import Backend

BACKEND = Backend("cortex_m", folders=("cortex_m", "arm"))
