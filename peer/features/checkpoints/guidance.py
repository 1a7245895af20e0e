"""What the installed skill tells agents about checkpoints."""

GUIDANCE = (
    "In a project with checkpoints, call `checkpoints` (mode `load`) before continuing earlier work. Call `checkpoint` "
    "with mode `create` when the user starts a new stage, and with mode `save` and a summary of decisions, state and "
    "next steps when they ask to save or wrap up. The commands are `peer load`, `peer save` and `peer checkpoint`."
)
