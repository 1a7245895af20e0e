"""Writes the table that lets a peer look for sessions without loading any reader."""

import msgspec

from peer import agents


def table():
    rows = (f'"{agent.name}": {msgspec.json.encode(agent.outline).decode()}' for agent in agents.every())
    return "{\n" + ",\n".join(rows) + "\n}\n"


if __name__ == "__main__":
    agents.OUTLINES.write_text(table())
