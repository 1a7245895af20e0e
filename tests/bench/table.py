"""Results as a Markdown table, ready for the docs."""

COPIER = "rsync -z"  # no rival, since its copy cannot be searched


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def size(count):
    return f"{count / 1e6:.0f} MB" if count >= 1e6 else f"{count / 1e3:.1f} KB"


def percent(share):
    return f"{share:.2%}"


class Results:
    """Figures by kind of work, tool and history. Less is better in all of them."""

    def __init__(self):
        self.figures, self.formats = {}, {}

    def add(self, work, tool, history, value, show):
        self.figures[work, tool, history] = value
        self.formats[work] = show

    def table(self):
        """One column for each tool, Peer first; a cell holds the histories' figures in turn."""
        works, tools, histories = (list(dict.fromkeys(names)) for names in zip(*self.figures, strict=True))
        tools.sort(key=lambda tool: tool != "Peer")
        rows = []
        for work in works:
            columns = [[self.figures.get((work, tool, history)) for history in histories] for tool in tools]
            rivals = [column for tool, column in zip(tools, columns, strict=True) if tool != COPIER]
            advantages = [advantage(*figures) for figures in zip(*rivals, strict=True)]
            rows.append(
                [work, *(cell(column, self.formats[work]) for column in columns), cell(advantages, "{:.1f}×".format)]
            )
        return markdown([f"Work ({' / '.join(histories)})", *tools, "Best rival ÷ Peer"], rows)


def advantage(ours, *theirs):
    """Return the best rival's figure divided by Peer's, or None if either is missing."""
    measured = [figure for figure in theirs if figure is not None]
    return min(measured) / ours if ours and measured else None


def cell(figures, show):
    if all(figure is None for figure in figures):
        return ""
    return " / ".join("–" if figure is None else show(figure) for figure in figures)
