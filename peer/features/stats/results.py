"""The results of `peer stats` and `peer view`."""

from datetime import date

from msgspec import Struct


class Activity(Struct, omit_defaults=True):
    """The work under one name. Subagents' commands and edits count, but subagents do not count as sessions."""

    name: str  # an agent, a machine, a project or an ISO day
    sessions: int
    prompts: int
    commands: int
    edits: int
    id: str | None = None  # a project's


class Recalls(Struct):
    """What this machine has served, whatever the project or agent. Tokens are estimates."""

    served: int  # injections and answers
    injections: int
    answers: int
    tokens_injected: int
    tokens_answered: int
    tokens_saved: int  # by digests


class Stats(Struct):
    sessions: int
    prompts: int
    commands: int
    edits: int
    notes: int
    since: date | None
    agents: list[Activity]  # the busiest first
    machines: list[Activity]
    projects: list[Activity]
    days: list[Activity]  # local days with any activity, the oldest first
    recalls: Recalls
    withheld: int  # sessions that the trust policy hides
    files: list[str] = []  # those that were written


class Viewed(Struct):
    path: str
    bytes: int
    sessions: int
    others: int  # notes, tasks and broadcasts
    withheld: int
