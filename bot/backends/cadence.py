from bot.backends import Backend

BACKEND = Backend("cadence", folders=("cadence",), tests=("backends/cadence/aot/tests",))
