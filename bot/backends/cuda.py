from bot.backends import Backend

BACKEND = Backend("cuda", folders=("cuda", "aoti"))
