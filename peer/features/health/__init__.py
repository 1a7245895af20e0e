"""How this machine is doing: `peer status`, `start`, `doctor`, `log` and `verify`."""
