"""Splitting Markdown by heading, with the trail of headings above each part and no code fence cut."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

SECTION_CHARACTERS = 1400  # about what a prompt's hook can carry; a longer section is cut between blocks
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?\n)---[ \t]*\n", re.S)


class DocumentSection(NamedTuple):
    trail: tuple[str, ...]  # the headings above it, the outermost first
    text: str


def sections_of(markdown: str) -> Iterator[DocumentSection]:
    markdown = _FRONT_MATTER.sub(r"\1\n", markdown)  # else its last line would read as a heading
    lines = markdown.split("\n")
    tokens = MarkdownIt("commonmark").disable("inline").parse(markdown)
    headings: list[tuple[str, str]] = []  # each one's tag, such as h2, and its title
    blocks: list[str] = []

    def finish_section() -> Iterator[DocumentSection]:
        if text := "".join(blocks).strip():
            yield DocumentSection(tuple(title for _, title in headings), text)
        blocks.clear()

    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            yield from finish_section()
            while headings and headings[-1][0] >= token.tag:
                headings.pop()
            headings.append((token.tag, tokens[number + 1].content))
        elif token.map and _is_block(token):
            start, end = token.map
            separator = "\n" if token.type == "list_item_open" else "\n\n"
            block = "\n".join(lines[start:end]) + separator
            if sum(map(len, blocks)) + len(block) > SECTION_CHARACTERS:
                yield from finish_section()
            blocks.append(block)
    yield from finish_section()


def _is_block(token: Token) -> bool:
    """Say whether a token opens a top-level block. A list counts as its items, so that a long one can be cut."""
    if token.type == "list_item_open":
        return token.level == 1
    return token.level == 0 and not token.type.endswith("_list_open")
