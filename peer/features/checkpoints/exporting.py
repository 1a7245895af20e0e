"""A project's checkpoints as plain Markdown files. The same memory always gives the same files."""

from datetime import UTC

from index.core.ids import printed_id
from index.extract.event_reader import title_of
from peer.features.checkpoints.packing import text_of
from peer.features.checkpoints.tree import CheckpointTree
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.view import View
from peer.runtime.files import safe_name
from peer.runtime.times import local_time

OVERVIEW = "README.md"


def files_of(view: View, tree: CheckpointTree, clean: Cleaner) -> dict[str, str]:
    """Return the text of each file by its path: one for each saved session, and an overview."""
    files = {}
    overview = ["# Checkpoints"]
    if tree.template:
        overview += ["", f"Stages: {', '.join(tree.stages)}"]
    for position, checkpoint in enumerate(tree.all, 1):
        overview += ["", f"## {position}. {checkpoint.name}", ""]
        if checkpoint.links:
            overview += [f"Linked to {', '.join(sorted(other.name for other in checkpoint.links))}.", ""]
        for saved in checkpoint.saved:
            if not (text := text_of(view, saved)):
                continue
            session = saved.session
            session_id = printed_id(session.subject)
            began = local_time(session.started).astimezone(UTC)
            path = f"{position:02}-{safe_name(checkpoint.name)}/{began:%Y-%m-%d-%H%M}-{session_id}.md"
            title = title_of(view.chunks(session.subject), clean) or session_id
            files[path] = f"# {title}\n\n{session.agent}, {began:%Y-%m-%d %H:%M} UTC\n\n{text}"
            link = f"- [{began:%Y-%m-%d} {session_id}]({path})"
            overview.append(f"{link} (skipped)" if saved.fields.skip else link)
    files[OVERVIEW] = "\n".join(overview)
    return {path: clean(text) for path, text in files.items()}
