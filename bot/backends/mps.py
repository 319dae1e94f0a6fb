from bot.backends import Backend

BACKEND = Backend("mps", folders=("apple",))
