"""Messages as an agent is told them: in few words, and within a budget."""

from peer.api.pages import clipped
from peer.api.untrusted import unframeable
from peer.line.events import Event
from peer.line.tasks import Task


def told(event: Event, max_bytes: int) -> str:
    """Every line of the text is indented, so that none passes for another message's heading."""
    sender = event.agent or ("an agent" if event.session else "a terminal")
    origin = f"{sender} on {'REVOKED ' * event.suspect}{event.machine}" + f" in {event.project}" * bool(event.project)
    about = f", suggested as task {event.task} for {event.to}" if event.task and event.to else ""
    heading = f"Task {event.task}, {origin}" if event.action else f"Message {event.id} from {origin}{about}"
    heading = clipped(" ".join(unframeable(heading).split()), 300)
    text = unframeable(f"{event.title}\n{event.text}".strip()).replace("\n", "\n  ")
    if len(text.encode()) > max_bytes:
        command = f"tasks show {event.task}" if event.action else f"show {event.id}"
        text = f"{clipped(text, max_bytes)}… (`peer {command}` has the rest)"
    return f"{heading} ({event.time:%b %d %H:%M}):\n  {text}"


def fitting(messages: list[Event], each: int, room: int) -> list[Event]:
    """Return the first messages, as many as can be told in some bytes."""
    for count, message in enumerate(messages):
        room -= len(told(message, each).encode()) + 1
        if room < 0:
            return messages[:count]
    return messages


def told_task(task: Task, *, whole: bool) -> str:
    held = f", claimed by {task.holder.agent or 'someone'} on {task.holder.machine}" if task.holder else ""
    lines = [f"Task {task.id} ({task.status}{held}): {task.title}"]
    if whole:
        lines += [clipped(task.text, 1500)] * (task.text != task.title)
        for label, acts in ("Result", task.results), ("Note", task.notes):
            for act in reversed(acts):
                who = ", ".join(filter(None, [act.outcome, act.agent, act.machine]))
                lines.append(f"{label} ({who}): {clipped(act.text, 500)}")
    return unframeable("\n".join(lines)).replace("\n", "\n  ")
