"""The settings of checkpoints."""

from typing import Annotated

from msgspec import Meta, structs

from peer.runtime.settings import Section, Settings

Budget = Annotated[int, Meta(ge=1, le=10_000_000, description="tokens at most")]


class CheckpointSettings(Section, frozen=True):
    """What `peer load` packs, and what happens by itself in a project that has checkpoints."""

    table = "checkpoints"
    budget: Budget = 20_000  # tokens for `peer load`
    start_budget: Budget = 2_000  # tokens at the start of a session, where agents cap what a hook may say
    auto_load: bool = True  # load at the start of a session
    auto_save: bool = True  # save each new session to the current checkpoint


class HarnessSettings(Section, frozen=True):
    """The plugin for DeepSeek Harness. The harness reads the last three when it starts."""

    table = "dsh"
    auto_load: bool = True  # load the current checkpoint at the start of a session
    auto_save: bool = True  # save each new session to the current checkpoint
    budget: Annotated[int, Meta(ge=1, le=100_000)] = 20_000  # tokens for that load
    tools: bool = True  # the six checkpoint tools
    skill: bool = True  # the skill that teaches them
    tab: bool = True  # the Memory tab of the web page


def settings_for(settings: Settings, agent: str) -> CheckpointSettings:
    """Return what happens by itself in one agent's sessions."""
    general = settings(CheckpointSettings)
    if agent != HarnessSettings.table:
        return general
    own = settings(HarnessSettings)
    return structs.replace(
        general,
        start_budget=own.budget,
        auto_load=general.auto_load and own.auto_load,
        auto_save=general.auto_save and own.auto_save,
    )
