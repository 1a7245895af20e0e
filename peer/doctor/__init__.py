"""Finding what is wrong. A feature adds its own checks in a `checks.py`: see `findings`."""
