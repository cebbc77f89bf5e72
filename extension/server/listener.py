"""Accepts clients: the address, TLS, the password and the limit on connections."""

import asyncio
import ipaddress
import logging
import secrets
import socket
import ssl
import struct
from contextlib import suppress
from pathlib import Path

from pg_mimic import PgServer, messages
from pg_mimic.auth import IdentityProvider, ScramSha256AuthPlugin
from pg_mimic.errors import PgError
from pg_mimic.stream import ConnectionClosed
from scramp.core import saslprep  # type: ignore[import-untyped]

from oddduck.server.catalog import USER
from oddduck.server.connection import Connection
from oddduck.server.database import ServedFile
from oddduck.server.limits import LOGIN_SECONDS, Limits
from oddduck.server.settings import VERSION
from oddduck.server.stream import Stream
from oddduck.udfs.errors import OddduckError

_FAREWELL_SECONDS = 1.0
_PROTOCOL_3_0 = 3 << 16


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except ssl.SSLError as error:
        raise OddduckError(f"{certificate} and its key are not a matching pair in PEM form: {error}") from error
    return context


class _OneUser(IdentityProvider):
    def __init__(self, password: str) -> None:
        self._password = password
        with suppress(Exception):  # as clients do: normalised if it can be, else as it is
            self._password = saslprep(password)

    async def get_password(self, username: str) -> str:
        """Never None: pg-mimic would let an unknown user in with an empty password."""
        return self._password if username == USER else secrets.token_hex()


class Listener(PgServer):
    def __init__(self, path: Path, password: str, limits: Limits, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(None, lambda user: ScramSha256AuthPlugin(), _OneUser(password), VERSION)
        del self.parameter_status["TimeZone"]  # each connection reports its own
        logging.getLogger("pg_mimic.auth").setLevel(logging.ERROR)  # it prints a traceback per wrong password
        self.file = ServedFile(path, limits)
        self._limits = limits
        self._tls = tls

    async def listen(self, host: str, port: int) -> int:
        """Start to accept clients, and return the port."""
        found = socket.getaddrinfo(host or None, port, flags=socket.AI_PASSIVE)
        addresses = sorted({str(address[0]) for *_, address in found})
        for address in addresses:
            if not self._tls and not ipaddress.ip_address(address).is_loopback:
                raise OddduckError(f"{address} is not a loopback address, so it needs TLS: give --tls-cert.")
        server = await self.start_server(addresses, port)
        return server.sockets[0].getsockname()[1]

    async def serve_until_cancelled(self) -> None:
        try:
            await asyncio.Future()
        finally:
            for writer in self._writers:
                writer.transport.abort()
            self.close()

    async def _handle_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        stream, pid = Stream(reader, writer), self._allocate_pid()
        try:
            async with asyncio.timeout(LOGIN_SECONDS):
                connection = await self._log_in(stream, pid)
            if len(self._connections) >= self._limits.connections:
                raise PgError("53300", f"sorry, too many clients already: the limit is {len(self._connections)}")
            self._connections[pid] = connection
            await connection.serve(self.file, self._limits.statement_seconds)
        except PgError as error:
            stream.write_error(error, "FATAL")
        except (ConnectionClosed, OSError):
            pass
        finally:
            self._connections.pop(pid, None)
            # A client that reads nothing more would keep its socket open for ever.
            asyncio.get_running_loop().call_later(_FAREWELL_SECONDS, writer.transport.abort)

    async def _log_in(self, stream: Stream, pid: int) -> Connection:
        try:
            startup = await self._read_startup(stream)
            connection = Connection(stream, None, self, pid, secrets.randbits(31), startup)
            stream.is_logged_in = await connection._authenticate()
        except (ValueError, IndexError, struct.error) as error:
            raise PgError("08P01", "This is not a Postgres client's login.") from error
        if not stream.is_logged_in:
            raise ConnectionClosed
        return connection

    async def _read_startup(self, stream: Stream) -> dict[str, str]:
        is_encrypted = False
        code, payload = await stream.read_startup_packet()
        while code in (messages.SSL_REQUEST_CODE, messages.GSSENC_REQUEST_CODE) and not is_encrypted:
            if code == messages.SSL_REQUEST_CODE and self._tls:
                if stream.has_unread_bytes():  # they would pass for encrypted ones
                    raise PgError("08P01", "received unencrypted data after SSL request")
                stream.write(b"S")
                await stream.writer.start_tls(self._tls)
                is_encrypted = True
            else:
                stream.write(b"N")
                await stream.drain()
            code, payload = await stream.read_startup_packet()
        if code == messages.CANCEL_REQUEST_CODE:  # older clients send it in the clear
            self.cancel(*messages.parse_cancel_request(payload))
            raise ConnectionClosed
        if self._tls and not is_encrypted:
            raise PgError("28000", "This server requires TLS. Connect with sslmode=require or stricter.")
        if code != _PROTOCOL_3_0:
            raise PgError("0A000", "unsupported frontend protocol: this server speaks 3.0")
        return messages.parse_startup_message(payload)
