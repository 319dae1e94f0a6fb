from bot.backends import Backend

BACKEND = Backend("mlx", folders=("mlx",), sdk="a build of ExecuTorch with Apple's MLX")
