"""Memory that arrives by itself. A feature adds to it from its own `hooks.py`: see `contributors`."""
