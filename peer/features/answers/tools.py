"""The one MCP tool that gives agents all the answers."""

import re
from typing import Literal

from peer.features.answers import operations
from peer.runtime.call import Call
from peer.runtime.operation import Access, Query, tool

Mode = Literal["fix", "how", "blame", "files", "ctx", "wip", "friction", "insights", "restore", "share"]


@tool("work", Access.READ)
async def work(call: Call, mode: Mode, query: Query = "", *, project: str | None = None) -> object:
    """Past work by error (fix), task (how: real command), path (blame, restore), topic (files, ctx) or id (share)."""
    match mode:
        case "fix":
            return await operations.fix(call, query, project=project)
        case "how":
            return await operations.how(call, query, project=project)
        case "blame":
            return await operations.blame(call, query, project=project)
        case "files":
            return await operations.files_about(call, query, project=project)
        case "ctx":
            return await operations.ctx(call, query, project=project)
        case "wip":
            return await operations.wip(call, project=project)
        case "friction":
            return await operations.friction(call, project=project)
        case "insights":
            return await operations.insights(call, query, project=project)
        case "restore":
            path, _, span = query.rpartition(" ")
            if path and re.fullmatch("[0-9a-f]{8}", span):
                return await operations.restore(call, path, span, project=project)
            return await operations.restore(call, query, project=project)
        case "share":
            return await operations.share(call, query or None, project=project)
