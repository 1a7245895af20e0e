"""What a digest says of a file that was read before. The activity feed finds these words in captured sessions."""

UNCHANGED = "Unchanged since it was last read."
CHANGED = "Changed since it was last read"


def reread_notice(output: str) -> str:
    """Return the line of a digest that says whether its file has changed, or "" if there is none."""
    second_line = output[:1000].partition("\n")[2].partition("\n")[0]
    return second_line if second_line.startswith((UNCHANGED, CHANGED)) else ""
