"""The stdio transport, directly on the event loop.

The SDK's own makes three thread hops and passes two queues for each call, and turns a byte that is
not UTF-8 into U+FFFD, which a write tool would then put into a file.
"""

import asyncio
import os
import stat
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from anyio.lowlevel import checkpoint
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_loop
from mcp.shared.message import ServerMessageMetadata, SessionMessage

from harness_bridge.mcp import BUSY, BUSY_ADVICE, MAX_MESSAGE_BYTES
from harness_bridge.mcp.backlog import Backlog
from harness_bridge.mcp.messages import Refusal, cancelled_request, parse_message

_Reply = types.JSONRPCResponse | types.JSONRPCError
_PATIENCE_S = 1.0
"""How long to wait for some request to end, before taking it that all wait for the client."""


async def serve_stdio(server: Server[Any]) -> None:
    """Serve until the client closes our input."""
    with _private_stdio() as (source, sink), closing(_Input(source)) as chunks:
        reader = _MessageReader(chunks, sink)
        options = server.create_initialization_options()
        match await reader.peek():
            case types.JSONRPCRequest(method="initialize"):
                # `run` would tell the protocol's era too, but relays every later message.
                async with server.lifespan(server) as state:
                    await serve_loop(
                        server, reader, reader.writer, lifespan_state=state, init_options=options
                    )
            case _:
                await server.run(reader, reader.writer, options)


class _MessageWriter(ObjectSendStream[SessionMessage]):
    """Writes messages to a descriptor, one a line."""

    def __init__(self, sink: int, on_answered: Callable[[int | str], None]) -> None:
        self._sink, self._unsent, self._on_answered = sink, bytearray(), on_answered
        self._waiting = anyio.Lock()

    async def send(self, item: SessionMessage) -> None:
        message = item.message
        try:
            await self._write(message)
        finally:
            if isinstance(message, _Reply) and message.id is not None:
                self._on_answered(message.id)

    async def refuse(self, refusal: Refusal) -> None:
        await self._write(refusal.reply())

    async def _write(self, message: types.JSONRPCMessage) -> None:
        # One buffer for all senders, so that one who is cancelled leaves no half of a line.
        self._unsent += message.model_dump_json(by_alias=True, exclude_unset=True).encode()
        self._unsent += b"\n"
        while self._unsent:
            try:
                del self._unsent[: os.write(self._sink, self._unsent)]
            except BlockingIOError:
                async with self._waiting:  # a descriptor takes one waiter at a time
                    if self._unsent:
                        await anyio.wait_writable(self._sink)
            except ConnectionError:
                self._unsent.clear()  # the client is gone, and the end of our input follows

    async def aclose(self) -> None:
        pass


class _Input:
    """Reads a descriptor, at most one chunk ahead.

    It stays registered with the loop between reads, which saves a twentieth of a call's time.
    """

    def __init__(self, source: int) -> None:
        self._source, mode = source, os.fstat(source).st_mode
        self._can_wait = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(source)
        self._loop, self._is_registered = asyncio.get_running_loop(), False
        self._chunk, self._has_chunk = b"", asyncio.Event()

    async def read(self) -> bytes:
        """What has arrived, or nothing at the end. Cancelling loses nothing."""
        if not self._can_wait:
            await checkpoint()
            self._fill()
        elif not self._is_registered:
            self._loop.add_reader(self._source, self._fill)
            self._is_registered = True
        await self._has_chunk.wait()
        self._has_chunk.clear()
        return self._chunk

    def _fill(self) -> None:
        if self._has_chunk.is_set():
            self.close()  # until the next read, or the loop would spin
            return
        try:
            self._chunk = os.read(self._source, 1 << 16)
        except OSError:  # a socket that was reset, or a terminal that has hung up
            self._chunk = b""
        self._has_chunk.set()

    def close(self) -> None:
        if self._is_registered:
            self._loop.remove_reader(self._source)
            self._is_registered = False


class _MessageReader(ObjectReceiveStream[SessionMessage | Exception]):
    """Reads messages from a descriptor, and hands on requests as they find room.

    It reads on while requests wait, because a cancellation or an answer may be behind them. With
    the backlog full it stops, which holds the client back. If no request ends even then, it goes
    on and refuses the new ones, so that what is behind them still arrives.
    """

    def __init__(self, source: _Input, sink: int) -> None:
        self._backlog = Backlog(self._note_room)
        self.writer = _MessageWriter(sink, self._backlog.finish)
        self._source = source
        self._lines: deque[bytearray] = deque()
        self._unfinished = bytearray()
        self._has_ended = self._is_stuck = False
        self._until_room: anyio.CancelScope | None = None
        self._peeked: list[SessionMessage] = []

    async def peek(self) -> types.JSONRPCMessage | None:
        """The message that `receive` will return next, or None at the end."""
        try:
            self._peeked.append(await self.receive())
        except anyio.EndOfStream:
            return None
        return self._peeked[0].message

    async def receive(self) -> SessionMessage:
        if self._peeked:
            return self._peeked.pop()
        while True:
            if request := self._backlog.start_next():
                return self._started(request)
            is_drained = self._has_ended and not self._lines
            if is_drained and (self._is_stuck or not self._backlog.has_waiting):
                await self._refuse_waiting()
                raise anyio.EndOfStream
            if is_drained or (self._backlog.is_full and not self._is_stuck):
                with self._interrupted_by_room():
                    await anyio.sleep(_PATIENCE_S)
                    self._is_stuck = True
            elif self._lines:
                if message := await self._take(self._lines.popleft()):
                    return message
            elif self._backlog.has_waiting:
                with self._interrupted_by_room():
                    await self._read()
            else:
                await self._read()

    async def _take(self, line: bytearray) -> SessionMessage | None:
        """Queue or refuse a request. Any other message is returned, to be handled at once."""
        message = parse_message(line)
        if isinstance(message, Refusal):
            await self.writer.refuse(message)
        elif isinstance(message, types.JSONRPCRequest):
            if message.id in self._backlog:
                await self.writer.refuse(Refusal.of_repeated(message.id))
            elif not self._backlog.add(message, len(line)):
                await self.writer.refuse(Refusal(message.id, BUSY, BUSY_ADVICE))
        elif message is not None:
            if (cancelled := cancelled_request(message)) is not None:
                self._backlog.cancel(cancelled)
            return SessionMessage(message)
        return None

    def _started(self, request: types.JSONRPCRequest) -> SessionMessage:
        async def unanswered() -> None:
            self._backlog.finish(request.id)

        return SessionMessage(request, ServerMessageMetadata(on_request_unanswered=unanswered))

    def _interrupted_by_room(self) -> anyio.CancelScope:
        self._until_room = anyio.CancelScope()
        return self._until_room

    def _note_room(self) -> None:
        self._is_stuck = False
        if self._until_room:
            self._until_room.cancel()
            self._until_room = None

    async def _refuse_waiting(self) -> None:
        with anyio.move_on_after(_PATIENCE_S):
            for request in self._backlog.take_waiting():
                closed = Refusal(request.id, types.CONNECTION_CLOSED, "Connection closed")
                await self.writer.refuse(closed)

    async def _read(self) -> None:
        chunk = await self._source.read()
        self._has_ended = not chunk
        for index, piece in enumerate((chunk or b"\n").split(b"\n")):
            if index:
                self._lines.append(self._unfinished)
                self._unfinished = bytearray()
            if len(self._unfinished) <= MAX_MESSAGE_BYTES:
                self._unfinished += piece

    async def aclose(self) -> None:
        pass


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
