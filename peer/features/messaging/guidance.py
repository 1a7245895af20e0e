"""What the skill says about messages, tasks and assets."""

GUIDANCE = (
    "Other agents may be at work, on this machine or another. When you change something that they rely on, say so with "
    "`broadcast`; with `to` it becomes a task in that project. `inbox` reads their messages, and waits with `wait`. "
    "A suggested task is for the user to approve: mention it, and claim it with `task` before you start on it. "
    "`asset` shares a file, such as a spec or a log, with the project's agents on every machine."
)
