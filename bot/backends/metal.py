from bot.backends import Backend

BACKEND = Backend("metal", folders=("apple", "aoti"))
