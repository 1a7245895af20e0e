"""Uploading and downloading assets. Their bytes are never served under a type that a browser would show or run."""

import asyncio
from typing import Annotated
from urllib.parse import quote

from aiohttp import web
from msgspec import Struct

from crdt.assets import MAX_ASSET
from peer.features.assets.attaching import TooLarge, attach, file_name
from peer.features.assets.fetching import find_asset, open_asset
from peer.features.assets.operations import Id, Verbatim
from peer.features.messaging.filters import Workspace
from peer.interfaces.rest.callers import RestCall, parsed_query
from peer.interfaces.rest.guard import require_page
from peer.interfaces.rest.replies import Refused, reply
from peer.runtime.caller_files import BLOCK
from peer.runtime.operation import Project, described

MEDIA_TYPE = "application/octet-stream"
routes = web.RouteTableDef()


class Upload(Struct, forbid_unknown_fields=True):
    """Attach the request's body as a file, of up to 256 MiB. Sending it again adds nothing."""

    name: Annotated[str, described("the file's name", min_length=1, max_length=4096)]
    project: Project = None
    workspace: Workspace = None
    verbatim: Verbatim = False


class Download(Struct, forbid_unknown_fields=True):
    """Get an asset's bytes."""

    id: Id


@routes.post("/v1/asset/upload")
async def upload(request: web.Request) -> web.Response:
    call = RestCall(request)
    asked = parsed_query(request, Upload)
    if asked.verbatim:
        require_page(request)
    project = call.project_unless_named(asked.project, asked.workspace)
    body = request.content.iter_chunked(BLOCK)
    try:
        if (request.content_length or 0) > MAX_ASSET:
            raise TooLarge(file_name(asked.name))
        return reply(await attach(call, body, asked.name, project, asked.workspace, verbatim=asked.verbatim))
    except TooLarge as error:
        raise Refused(413, str(error)) from error


@routes.get("/v1/asset/download", allow_head=False)
async def download(request: web.Request) -> web.StreamResponse:
    call = RestCall(request)
    stored = await find_asset(call, parsed_query(request, Download).id)
    disposition = f"attachment; filename*=UTF-8''{quote(file_name(stored.asset.name), safe='')}"
    response = web.StreamResponse(headers={"Content-Type": MEDIA_TYPE, "Content-Disposition": disposition})
    response.content_length = stored.asset.size
    async with open_asset(call, stored) as (file, _):
        await response.prepare(request)
        while block := await asyncio.to_thread(file.read, BLOCK):
            await response.write(block)
    return response
