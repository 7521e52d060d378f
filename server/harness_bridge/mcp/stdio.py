"""The stdio transport, directly on the event loop.

The SDK's own makes three thread hops and passes two queues for each call, and turns a byte that is
not UTF-8 into U+FFFD, which a write tool would then put into a file.
"""

import json
import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from harness_bridge.mcp import MAX_MESSAGE_BYTES
from harness_tools.results import valid_unicode


async def serve_stdio(server: Server[Any]) -> None:
    """Serve until the client closes our input."""
    with _private_stdio() as (source, sink):
        writer = _MessageWriter(sink)
        await server.run(
            _MessageReader(source, writer), writer, server.create_initialization_options()
        )


class _MessageWriter(ObjectSendStream[SessionMessage]):
    """Writes messages to a descriptor, one a line."""

    def __init__(self, sink: int) -> None:
        self._sink, self._unsent = sink, bytearray()
        self._waiting = anyio.Lock()

    async def send(self, item: SessionMessage) -> None:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        # One buffer for all senders, so that one who is cancelled leaves no half of a line.
        self._unsent += f"{line}\n".encode()
        while self._unsent:
            try:
                del self._unsent[: os.write(self._sink, self._unsent)]
            except BlockingIOError:
                async with self._waiting:  # a descriptor takes one waiter at a time
                    if self._unsent:
                        await anyio.wait_writable(self._sink)
            except ConnectionError:
                self._unsent.clear()  # the client is gone, and the end of our input follows

    async def refuse(self, request: int | str | None, code: int, message: str) -> None:
        error = types.ErrorData(code=code, message=message)
        await self.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request, error=error)))

    async def aclose(self) -> None:
        pass


class _MessageReader(ObjectReceiveStream[SessionMessage | Exception]):
    """Reads messages from a descriptor, and answers a malformed request with an error."""

    def __init__(self, source: int, writer: _MessageWriter) -> None:
        self._source, self._writer = source, writer
        mode = os.fstat(source).st_mode
        self._can_wait = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(source)
        self._lines: deque[bytearray] = deque()
        self._unfinished = bytearray()

    async def receive(self) -> SessionMessage:
        while True:
            while not self._lines:
                await self._read()
            line = self._lines.popleft()
            if len(line) > MAX_MESSAGE_BYTES:
                advice = "error[too_large]: A request holds at most 32 MB. Send less at once."
                await self._writer.refuse(None, types.INVALID_REQUEST, advice)
                continue
            try:
                return SessionMessage(
                    types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                )
            except ValidationError as error:
                if (request := _request_id(line)) is not None:
                    fault = error.errors()[0]
                    code = (
                        types.PARSE_ERROR
                        if fault["type"] == "json_invalid"
                        else types.INVALID_REQUEST
                    )
                    await self._writer.refuse(request, code, fault["msg"])

    async def _read(self) -> None:
        if self._can_wait:
            await anyio.wait_readable(self._source)
        try:
            chunk = os.read(self._source, 1 << 16)
        except ConnectionResetError:
            chunk = b""
        if not chunk:
            raise anyio.EndOfStream
        for index, piece in enumerate(chunk.split(b"\n")):
            if index:
                self._lines.append(self._unfinished)
                self._unfinished = bytearray()
            if len(self._unfinished) <= MAX_MESSAGE_BYTES:
                self._unfinished += piece

    async def aclose(self) -> None:
        pass


def _request_id(line: bytearray) -> int | str | None:
    """The id in a malformed line, if the line is recognisable as a request."""
    try:
        match json.loads(line.decode(errors="replace")):
            case {"method": _, "id": int(number)} if not isinstance(number, bool):
                return number
            case {"method": _, "id": str(name)}:
                return valid_unicode(name)
    except (ValueError, RecursionError):
        pass
    return None


@contextmanager
def _private_stdio() -> Iterator[tuple[int, int]]:
    """Move the protocol off descriptors 0 and 1, where a child or a stray print would find it."""
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    # A terminal's mode is shared with the shell, which would not expect the change.
    os.set_blocking(sink, os.isatty(sink))
    try:
        yield source, sink
    finally:
        os.set_blocking(sink, True)
        for saved, standard in ((source, 0), (sink, 1)):
            os.dup2(saved, standard)
            os.close(saved)
