from bot.backends import Backend

BACKEND = Backend("portable", folders=(), flows=("portable",))
