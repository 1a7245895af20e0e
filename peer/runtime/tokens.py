"""Fitting text into an agent's context: estimating its tokens, clipping it, and cutting it into pages."""

import math

from crdt.errors import PeerError
from index.core.tokenizer import UNSPACED
from peer.runtime.untrusted import framed, unframeable

CHARACTERS_PER_TOKEN = 4
PAGE_BYTES = 4000
NEXT_PAGE_HINT_BYTES = 80
PAGE_TEXT_BYTES = PAGE_BYTES - len(framed("")) - NEXT_PAGE_HINT_BYTES


def tokens_in(text: str) -> int:
    """Estimate a text's tokens: one for every four characters, but one for each CJK character."""
    cjk_characters = 0 if text.isascii() else sum(map(len, UNSPACED.findall(text)))
    return cjk_characters + math.ceil((len(text) - cjk_characters) / CHARACTERS_PER_TOKEN)


def clipped(text: str, max_bytes: int) -> str:
    """Return as much of a text's start as fits, in whole characters."""
    return text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")


def page_of(text: str, number: int) -> str:
    """Return one page of a text, framed as untrusted, with a hint if more pages follow. Pages count from 1."""
    pages = _pages(unframeable(text))
    if not 1 <= number <= len(pages):
        raise PeerError(f"There is no page {number}: the answer has {len(pages)}.")
    page = framed(pages[number - 1])
    if number < len(pages):
        page += f"\nPage {number} of {len(pages)}. Call again with page={number + 1} for more."
    return page


def _pages(text: str) -> list[str]:
    """Cut a text into pages, each at the end of a paragraph or else a line if it can. An empty text has one page."""
    pages = []
    start = 0
    while start < len(text):
        page = clipped(text[start : start + PAGE_TEXT_BYTES], PAGE_TEXT_BYTES)
        is_last = start + len(page) == len(text)
        line_end = page.rfind("\n\n", len(page) * 7 // 8) + 1 or page.rfind("\n", len(page) // 2)
        if not is_last and line_end > 0:
            page = page[: line_end + 1]
        pages.append(page)
        start += len(page)
    return pages or [""]
