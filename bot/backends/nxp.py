from bot.backends import Backend

BACKEND = Backend("nxp", folders=("nxp",), sdk="NXP's eIQ Neutron SDK")
