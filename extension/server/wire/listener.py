"""Accepts clients: the address, the time to log in and the limit on connections."""

import asyncio
import ipaddress
import itertools
import socket
import ssl
from pathlib import Path

from oddduck.server.database import ServedFile
from oddduck.server.errors import PgError
from oddduck.server.limits import LOGIN_SECONDS, Limits
from oddduck.server.wire import login, messages
from oddduck.server.wire.connection import Connection
from oddduck.server.wire.stream import ClientGone, Stream
from oddduck.udfs.errors import OddduckError

_FAREWELL_SECONDS = 1.0


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except ssl.SSLError as error:
        raise OddduckError(f"{certificate} and its key are not a matching pair in PEM form: {error}") from error
    return context


class Listener:
    def __init__(self, path: Path, password: str, limits: Limits, tls: ssl.SSLContext | None = None) -> None:
        self.file = ServedFile(path, limits)
        self.connections: dict[int, Connection] = {}  # of those who have logged in, by process id
        self._clients: dict[Stream, asyncio.Task[None]] = {}
        self._process_ids = itertools.count(1)
        self._verifier = login.Verifier(password)
        self._limits = limits
        self._tls = tls

    async def listen(self, host: str, port: int) -> int:
        """Start to accept clients, and return the port."""
        found = socket.getaddrinfo(host or None, port, flags=socket.AI_PASSIVE)
        addresses = sorted({str(address[0]) for *_, address in found})
        for address in addresses:
            if not self._tls and not ipaddress.ip_address(address).is_loopback:
                raise OddduckError(f"{address} is not a loopback address, so it needs TLS: give --tls-cert.")
        self._server = await asyncio.get_running_loop().create_server(lambda: Stream(self._accept), addresses, port)
        return self._server.sockets[0].getsockname()[1]

    async def serve_until_cancelled(self) -> None:
        try:
            await asyncio.Future()
        finally:
            self._server.close()
            for stream, task in self._clients.items():
                stream.transport.abort()
                task.cancel()

    def _accept(self, stream: Stream) -> None:
        stream.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._clients[stream] = asyncio.create_task(self._serve(stream))

    async def _serve(self, stream: Stream) -> None:
        process_id = next(self._process_ids)
        try:
            async with asyncio.timeout(LOGIN_SECONDS):
                startup = await login.read_startup(stream, self._tls)
                if isinstance(startup, login.CancelRequest):
                    if target := self.connections.get(startup.process_id):
                        target.cancel(startup.secret)
                    return
                await login.authenticate(stream, startup.get("user", ""), self._verifier)
            if len(self.connections) >= self._limits.connections:
                raise PgError("53300", f"sorry, too many clients already: the limit is {len(self.connections)}")
            connection = self.connections[process_id] = Connection(stream, process_id, self._limits.statement_seconds)
            await connection.serve(self.file, startup)
        except PgError as error:
            stream.write(messages.error(error, "FATAL"))
        except (ClientGone, OSError):
            pass
        finally:
            self.connections.pop(process_id, None)
            del self._clients[stream]
            stream.flush()
            stream.transport.close()
            # A client that reads nothing more would keep its socket open for ever.
            asyncio.get_running_loop().call_later(_FAREWELL_SECONDS, stream.transport.abort)
