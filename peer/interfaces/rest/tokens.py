"""The tokens that the HTTP server accepts: for agents, for the web page and for embedded maps."""

import secrets
from typing import Literal

from peer.interfaces.rest.state import ACCESS, ACCESS_KEY, AgentAccess
from peer.runtime.machine import Machine, Service

Role = Literal["agent", "page", "map"]


def new_token() -> str:
    return f"peer_{secrets.token_hex(24)}"


class Tokens(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.page = new_token()  # lasts only for this run
        self.agent = ACCESS.get(machine, ACCESS_KEY)
        # While no peer ran, another user may have held the port, and been sent the agents' token.
        self.agent_is_from_earlier_run = bool(self.agent)
        self._maps: dict[str, str] = {}  # by project, for this run

    async def set_agent(self, access: AgentAccess | None) -> None:
        await ACCESS.put(self.machine, ACCESS_KEY, access)
        self.agent = access
        self.agent_is_from_earlier_run = False

    def for_map(self, project: str) -> str:
        return self._maps.setdefault(project, new_token())

    def project_of(self, token: str) -> str | None:
        """Return the project whose embedded map has this token."""
        return next((project for project, known in self._maps.items() if _is_same(token, known)), None)

    def role_of(self, token: str) -> Role | None:
        if _is_same(token, self.page):
            return "page"
        if self.agent and _is_same(token, self.agent.token):
            return "agent"
        return "map" if self.project_of(token) else None


def _is_same(given: str, known: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), known.encode())
