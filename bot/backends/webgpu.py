from bot.backends import Backend

BACKEND = Backend("webgpu", folders=("webgpu", "vulkan"), flows=("webgpu",), is_in_wheel=False)
