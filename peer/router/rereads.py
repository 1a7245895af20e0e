"""What a digest says of a file that was read before. The line takes it from there, in captured sessions."""

UNCHANGED = "Unchanged since it was last read."
CHANGED = "Changed since it was last read"


def news_in(output: str) -> str:
    """Return that line of a command's output, if it has one."""
    second = output[:1000].partition("\n")[2].partition("\n")[0]
    return second if second.startswith((UNCHANGED, CHANGED)) else ""
