"""A client's socket. It holds little of what comes in, and makes a writer wait for a slow reader."""

import asyncio
import ssl
from collections.abc import Callable
from typing import cast

from oddduck.server import limits

_PIECE_BYTES = 1 << 16


class ClientGone(Exception):
    pass


class Stream(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, on_connect: Callable[["Stream"], None]) -> None:
        self.is_gone = False  # even while messages that the client sent before leaving are unread
        self._on_connect = on_connect
        self._received = bytearray()
        self._unsent = bytearray()
        self._is_full = False
        self._changed = asyncio.Event()

    @property
    def has_unread_bytes(self) -> bool:
        return bool(self._received)

    async def read(self, size: int) -> bytes:
        while len(self._received) < size:
            self.flush()
            self.transport.resume_reading()
            await self._wait()
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    async def skip(self, size: int) -> None:
        for start in range(0, size, _PIECE_BYTES):
            await self.read(min(_PIECE_BYTES, size - start))

    def write(self, data: bytes | memoryview) -> None:
        """Queue bytes to send. Small messages leave together, at the latest when the client's next is awaited."""
        self._unsent += data
        if len(self._unsent) >= _PIECE_BYTES:
            self.flush()

    def flush(self) -> None:
        data, self._unsent = self._unsent, bytearray()
        if data and not self.transport.is_closing():
            self.transport.write(data)

    async def wait_for_room(self) -> None:
        while self._is_full:
            await self._wait()

    async def start_tls(self, context: ssl.SSLContext) -> None:
        self.flush()
        secure = await asyncio.get_running_loop().start_tls(self.transport, self, context, server_side=True)
        if secure is None:
            raise ClientGone
        self.transport = secure

    async def _wait(self) -> None:
        if self.is_gone:
            raise ClientGone
        self._changed.clear()
        await self._changed.wait()

    # What asyncio calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._on_connect(self)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if len(self._received) > limits.MESSAGE_BYTES:
            self.transport.pause_reading()
        self._changed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_gone = True
        self._changed.set()

    def pause_writing(self) -> None:
        self._is_full = True

    def resume_writing(self) -> None:
        self._is_full = False
        self._changed.set()
