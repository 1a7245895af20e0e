"""Keeping the background peer small under glibc. Other C libraries lack these calls."""

import ctypes

M_ARENA_MAX = -8
_library = ctypes.CDLL(None)


def share_arenas() -> None:
    """Otherwise each of some twenty threads keeps freed memory of its own. Call this before any has started."""
    if configure := getattr(_library, "mallopt", None):
        configure(M_ARENA_MAX, 2)


def return_free_memory() -> None:
    """glibc keeps what an import or a model has freed until it is asked."""
    if trim := getattr(_library, "malloc_trim", None):
        trim(0)
