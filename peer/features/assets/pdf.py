"""Prints the text of the PDF on its standard input. It is a process of its own, since a PDF may hang or crash it."""

import resource
import sys
from contextlib import closing, suppress

import pypdfium2

MAX_MEMORY = 1 << 30


def main() -> None:
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    for page in pypdfium2.PdfDocument(sys.stdin.buffer):
        with closing(page):
            text = page.get_textpage().get_text_bounded().replace("\r\n", "\n")
            sys.stdout.buffer.write(f"{text}\n\n".encode(errors="replace"))


if __name__ == "__main__":
    main()
