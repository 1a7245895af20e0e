"""The background peer's side of a stream that carries one request and one answer, framed as `cli.wire` does."""

import asyncio
import marshal
from typing import Any

HEADER = 4


async def request_on(reader: asyncio.StreamReader) -> Any:
    size = int.from_bytes(await reader.readexactly(HEADER))
    return marshal.loads(await reader.readexactly(size))


async def answer_on(writer: asyncio.StreamWriter, answer: Any) -> None:
    message = marshal.dumps((answer,))
    writer.write(len(message).to_bytes(HEADER) + message)
    await writer.drain()
