"""Slow imports, kept off the event loop."""

import asyncio
from importlib import import_module


async def load(module: str) -> None:
    """After this, an import statement for `peer.net.<module>` costs nothing."""
    await asyncio.to_thread(import_module, f"{__package__}.{module}")
