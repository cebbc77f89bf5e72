"""Answers the messages of one client that has logged in."""

import asyncio
import hmac
import math
import secrets
from collections.abc import Mapping
from functools import partial

from oddduck.server import datatypes as pg
from oddduck.server.database import ServedFile
from oddduck.server.dialect.parsing import split
from oddduck.server.errors import PgError, past_limit
from oddduck.server.limits import MESSAGE_BYTES
from oddduck.server.results import Result
from oddduck.server.session import FAILED, IDLE, Portal, Session
from oddduck.server.wire import decoding, messages
from oddduck.server.wire.messages import Payload, message
from oddduck.server.wire.stream import ClientGone, Stream
from oddduck.server.worker import Worker

_QUERY, _SYNC, _TERMINATE = b"Q", b"S", b"X"
_OF_STATEMENT = b"S"  # in Describe and Close, as against a portal


class Connection:
    def __init__(self, stream: Stream, process_id: int, statement_seconds: float) -> None:
        self.stream = stream
        self._process_id = process_id
        self._secret = secrets.token_bytes(4)
        self._statement_seconds = statement_seconds
        self._worker = Worker(lambda: stream.is_gone)
        self._deadline: asyncio.Timeout | None = None  # of the message that is being answered
        self._is_cancelled = False
        self._has_failed = False  # since the last Sync, up to which all messages are then ignored
        self._reported: dict[str, str] = {}
        self._handlers = {
            _QUERY: self._query,
            b"P": self._parse,
            b"B": self._bind,
            b"D": self._describe,
            b"E": self._execute,
            b"C": self._close,
            b"H": self._flush,
        }

    async def serve(self, file: ServedFile, startup: Mapping[str, str]) -> None:
        try:
            self._session = await self._worker.run(lambda: Session(file, self._worker, self._process_id))
            self._session.settings.start(startup)
            self.stream.write(message("K", self._process_id, self._secret))
            self._ready()
            while (tag := await self.stream.read(1)) != _TERMINATE:
                await self._receive(tag)
                await self.stream.wait_for_room()
        finally:
            self._worker.later(lambda: self._session.close_portals())
            self._worker.close()

    def cancel(self, secret: bytes) -> None:
        if hmac.compare_digest(secret, self._secret) and self._deadline and not self._deadline.expired():
            self._is_cancelled = True
            self._deadline.reschedule(0)

    async def _receive(self, tag: bytes) -> None:
        size = int.from_bytes(await self.stream.read(4), signed=True) - 4
        if size < 0 or (tag != _SYNC and tag not in self._handlers):
            raise PgError("08P01", f"invalid frontend message type {tag[0]}")
        if size > MESSAGE_BYTES:  # it fails as a statement does, and the connection goes on
            await self.stream.skip(size)
            self._fail(past_limit(f"A statement or its parameters can have {MESSAGE_BYTES:,} bytes at most."))
        else:
            payload = Payload(await self.stream.read(size))
            if tag != _SYNC and not self._has_failed:
                await self._answer(tag, payload)
        if tag in (_QUERY, _SYNC):
            self._ready()

    async def _answer(self, tag: bytes, payload: Payload) -> None:
        self._is_cancelled = False
        try:
            async with asyncio.timeout(self._session.settings.statement_seconds(self._statement_seconds)) as deadline:
                self._deadline = deadline
                await self._handlers[tag](payload)
        except TimeoutError:
            cause = "user request" if self._is_cancelled else "statement timeout"
            self._fail(PgError("57014", f"canceling statement due to {cause}"))
        except PgError as error:
            self._fail(error)
        except ClientGone:
            raise
        except Exception as error:
            self._fail(PgError("XX000", f"{type(error).__name__}: {error}"))
        finally:
            self._deadline = None

    def _fail(self, error: PgError) -> None:
        if not self._has_failed:
            self.stream.write(messages.error(error))
        self._has_failed = True
        if self._session.status != IDLE:
            self._session.status = FAILED

    def _ready(self) -> None:
        session = self._session
        if session.status == IDLE:
            session.end_transaction(commit=not self._has_failed)
            self._worker.later(partial(session.close_portals, even_held=False))
        self._has_failed = False
        for name, value in session.settings.reported():
            if self._reported.get(name) != value:
                self.stream.write(message("S", name, value))
                self._reported[name] = value
        self.stream.write(message("Z", session.status))

    async def _query(self, payload: Payload) -> None:
        sql = payload.text()
        for text in await self._worker.run(lambda: split(sql)) or [""]:
            result = await self._worker.run(partial(self._session.run, text))
            portal = Portal(result)
            if result.columns:
                self._send_columns(portal)
            await self._send_rows(portal, math.inf)

    async def _parse(self, payload: Payload) -> None:
        name, sql = payload.text(), payload.text()
        declared = [payload.int32() for _ in range(payload.int16())]

        def prepare() -> None:
            text, *others = split(sql) or [""]
            if others:
                raise PgError("42601", "cannot insert multiple commands into a prepared statement")
            self._session.keep(name, self._session.prepare(text, declared))

        await self._worker.run(prepare)
        self.stream.write(messages.PARSE_COMPLETE)

    async def _bind(self, payload: Payload) -> None:
        name, statement = payload.text(), self._session.statement(payload.text())
        formats = payload.formats()
        sent = [payload.value() for _ in range(payload.int16())]
        formats, result_formats = messages.for_each(formats, len(sent)), payload.formats()

        def bind() -> None:
            types = statement.parameter_types
            if any(is_binary and not oid for is_binary, oid in zip(formats, types, strict=False)):
                self._session.describe(statement)  # bytes cannot be read without their type
            values = list(map(decoding.parameter, sent, types + [0] * len(sent), formats))
            result = self._session.bind(statement, values)
            binary = messages.for_each(result_formats, len(result.columns))
            if any(binary) and statement.described not in (None, _oids(result)):
                raise PgError("0A000", "cached plan must not change result type", "RevalidateCachedQuery")
            self._session.open(name, Portal(result, binary))

        await self._worker.run(bind)
        self.stream.write(messages.BIND_COMPLETE)

    async def _describe(self, payload: Payload) -> None:
        if payload.take(1) != _OF_STATEMENT:
            self._send_columns(self._session.portal(payload.text()))
            return
        statement = self._session.statement(payload.text())
        result = await self._worker.run(lambda: self._session.describe(statement))
        statement.described = _oids(result)
        types = [oid or pg.TEXT.oid for oid in statement.parameter_types]
        self.stream.write(message("t", len(types).to_bytes(2), *types))
        self._send_columns(Portal(result))

    async def _execute(self, payload: Payload) -> None:
        portal, most = self._session.portal(payload.text()), payload.int32()
        await self._send_rows(portal, most if most > 0 and portal.result.columns else math.inf)

    async def _close(self, payload: Payload) -> None:
        kind, name = payload.take(1), payload.text()
        if kind == _OF_STATEMENT:
            self._session.statements.pop(name, None)
        else:
            await self._worker.run(lambda: self._session.close_portal(name))
        self.stream.write(messages.CLOSE_COMPLETE)

    async def _flush(self, payload: Payload) -> None:
        self.stream.flush()

    def _send_columns(self, portal: Portal) -> None:
        columns = portal.result.columns
        self.stream.write(messages.row_description(columns, portal.binary) if columns else messages.NO_DATA)

    async def _send_rows(self, portal: Portal, most: float) -> None:
        """Send up to `most` rows. The next are made only when the last have all but left."""
        result, sent = portal.result, 0
        try:
            while sent < most:
                rows = await self._worker.run(partial(result.fetch, most - sent, portal.binary))
                self.stream.write(rows.messages)
                sent += rows.count
                if rows.is_last:
                    tag = result.tag(sent)
                    self.stream.write(message("C", tag) if tag else messages.EMPTY_QUERY)
                    return
                await self.stream.wait_for_room()
        except BaseException:
            self._worker.later(result.abandon)
            raise
        self.stream.write(messages.PORTAL_SUSPENDED)


def _oids(result: Result) -> list[int]:
    return [column.type.oid for column in result.columns]
