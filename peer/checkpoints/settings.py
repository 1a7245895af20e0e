from typing import Annotated

from msgspec import Meta

from peer.settings import Section

Budget = Annotated[int, Meta(ge=1, le=10_000_000, description="tokens at most")]


class CheckpointSettings(Section, frozen=True):
    """What `peer load` packs, and what happens by itself in a project that has checkpoints."""

    table = "checkpoints"
    budget: Budget = 20_000  # tokens for `peer load`
    start_budget: Budget = 2_000  # tokens at the start of a session, where agents cap what a hook may say
    auto_load: bool = True  # load at the start of a session
    auto_save: bool = True  # save each new session to the current checkpoint
