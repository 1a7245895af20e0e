"""Where the HTTP server listens, and which web origins may call it."""

from peer.runtime.settings import Section

HOST = "127.0.0.1"
BACKLOG = 1024


class ApiSettings(Section, frozen=True):
    """The REST API."""

    table = "api"
    origins: tuple[str, ...] = ()  # the web origins, such as a browser extension's, that may use an agent's token
