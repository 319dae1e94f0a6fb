from bot.backends import Backend

BACKEND = Backend("native", folders=("native",), tests=("backends/native/test",))
