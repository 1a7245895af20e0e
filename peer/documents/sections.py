"""Splitting Markdown by heading, with the trail of headings above each part and no code fence cut."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

SECTION_CHARACTERS = 1400  # about what a prompt's hook can carry; a longer section is cut between blocks
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?\n)---[ \t]*\n", re.S)


class Section(NamedTuple):
    trail: tuple[str, ...]
    text: str


def sections_of(markdown: str) -> Iterator[Section]:
    markdown = _FRONT_MATTER.sub(r"\1\n", markdown)  # else its last line would read as a heading
    lines = markdown.split("\n")
    tokens = MarkdownIt("commonmark").disable("inline").parse(markdown)
    headings: list[tuple[str, str]] = []
    blocks: list[str] = []

    def gathered() -> Iterator[Section]:
        if text := "".join(blocks).strip():
            yield Section(tuple(title for _, title in headings), text)
        blocks.clear()

    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            yield from gathered()
            headings[:] = [
                *(above for above in headings if above[0] < token.tag),
                (token.tag, tokens[number + 1].content),
            ]
        elif token.map and _is_block(token):
            block = "\n".join(lines[token.map[0] : token.map[1]]) + ("\n" if token.level else "\n\n")
            if sum(map(len, blocks)) + len(block) > SECTION_CHARACTERS:
                yield from gathered()
            blocks.append(block)
    yield from gathered()


def _is_block(token: Token) -> bool:
    """A list counts as its items, so that a long one can be cut between them."""
    return token.level == (token.type == "list_item_open") and not token.type.endswith("_list_open")
