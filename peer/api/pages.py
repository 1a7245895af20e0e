"""Cutting an answer into pages small enough for an agent's context."""

from crdt.errors import PeerError
from peer.api.untrusted import framed, unframeable

PAGE_BYTES = 4000
ROOM = PAGE_BYTES - len(framed("")) - 80  # for the text; the rest says how to get the next page


def clipped(text: str, max_bytes: int) -> str:
    """Return as much of a text's start as fits, in whole characters."""
    return text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")


def page_of(text: str, number: int) -> str:
    text, start = unframeable(text), 0
    pages: list[str] = []
    while start < len(text) or not pages:
        page = clipped(text[start : start + ROOM], ROOM)
        if start + len(page) < len(text) and (line_end := page.rfind("\n", len(page) // 2)) > 0:
            page = page[: line_end + 1]
        pages.append(page)
        start += len(page)
    if not 1 <= number <= len(pages):
        raise PeerError(f"There is no page {number}: the answer has {len(pages)}.")
    more = f"\nPage {number} of {len(pages)}. Call again with page={number + 1} for more." * (number < len(pages))
    return framed(pages[number - 1]) + more
