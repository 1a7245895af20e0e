"""The `[router]` settings."""

from typing import Literal

from msgspec import field

from peer.runtime.settings import Section

Depth = Literal["shallow", "normal", "deep"]


class DigestSettings(Section, frozen=True):
    """The output router."""

    table = "router"
    depth: Depth = "normal"  # how much a digest quotes: shallow, normal or deep
    depths: dict[str, Depth] = field(default_factory=dict)  # for one tool, or one TOOL/KIND such as "run/tests"
    tools: bool = False  # offer run, read, grep, digest and expand over MCP
    redirect: bool = False  # hooks refuse large native reads and noisy commands, and name the routed form

    def depth_of(self, tool: str, kind: str) -> Depth:
        return self.depths.get(f"{tool}/{kind}") or self.depths.get(tool) or self.depth
