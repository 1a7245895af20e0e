"""Messages and tasks as text for an agent: in few words, and within a budget."""

from peer.features.messaging.events import FeedEvent
from peer.features.messaging.task_state import agent_on_machine
from peer.features.messaging.tasks import Task
from peer.runtime.tokens import clipped
from peer.runtime.untrusted import unframeable

HEADING_BYTES = 300
TASK_TEXT_BYTES = 1500
STEP_TEXT_BYTES = 500


def hanging_indent(text: str) -> str:
    """Indent every line but the first, so that none can pass for the heading of another message."""
    return unframeable(text).replace("\n", "\n  ")


def format_message(event: FeedEvent, max_bytes: int) -> str:
    """Return a heading, and below it at most `max_bytes` of the message."""
    text = hanging_indent(f"{event.title}\n{event.text}".strip())
    if len(text.encode()) > max_bytes:
        command = f"tasks show {event.task}" if event.action else f"show {event.id}"
        text = f"{clipped(text, max_bytes)}… (`peer {command}` has the rest)"
    heading = clipped(" ".join(unframeable(_heading(event)).split()), HEADING_BYTES)
    return f"{heading} ({event.time:%b %d %H:%M}):\n  {text}"


def _heading(event: FeedEvent) -> str:
    sender = event.agent or ("an agent" if event.session else "a terminal")
    machine = f"REVOKED {event.machine}" if event.suspect else event.machine
    origin = f"{sender} on {machine}"
    if event.project:
        origin += f" in {event.project}"
    if event.action:
        return f"Task {event.task}, {origin}"
    if event.task and event.to:
        return f"Message {event.id} from {origin}, suggested as task {event.task} for {event.to}"
    return f"Message {event.id} from {origin}"


def messages_that_fit(messages: list[FeedEvent], message_bytes: int, total_bytes: int) -> list[FeedEvent]:
    """Return as many of the first messages as fit in `total_bytes` once they are formatted."""
    for count, message in enumerate(messages):
        total_bytes -= len(format_message(message, message_bytes).encode()) + 1
        if total_bytes < 0:
            return messages[:count]
    return messages


def format_task(task: Task, *, whole: bool) -> str:
    """Return a task's heading. With `whole`, its text, results and notes follow."""
    claimed = f", claimed by {agent_on_machine(task.holder.agent, task.holder.machine)}" if task.holder else ""
    lines = [f"Task {task.id} ({task.status}{claimed}): {task.title}"]
    if whole:
        if task.text != task.title:
            lines.append(clipped(task.text, TASK_TEXT_BYTES))
        for label, steps in ("Result", task.results), ("Note", task.notes):
            for step in reversed(steps):
                facts = ", ".join(filter(None, [step.outcome, step.agent, step.machine]))
                lines.append(f"{label} ({facts}): {clipped(step.text, STEP_TEXT_BYTES)}")
    return hanging_indent("\n".join(lines))
