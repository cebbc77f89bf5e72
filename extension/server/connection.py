"""Answers one client's messages.

pg-mimic supplies the message loop, the messages and the login. Its handlers gather a whole result
before sending any, re-render batches and run on the event loop, so these take their place.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

from pg_mimic import connection, messages
from pg_mimic import types as pg
from pg_mimic.errors import PgError
from pg_mimic.results import format_code_for

from oddduck.server import parameters
from oddduck.server.database import ServedFile
from oddduck.server.errors import unsupported
from oddduck.server.limits import MESSAGE_BYTES
from oddduck.server.parsing import split
from oddduck.server.results import Column
from oddduck.server.session import FAILED, IDLE, Portal, Session
from oddduck.server.stream import SKIPPED, Stream
from oddduck.server.worker import Worker

_BATCH_VALUES = 20_000
_BATCH_BYTES = 1 << 20
_REPORTED = {"TimeZone", "application_name"}


class Connection(connection.Connection):
    stream: Stream
    _ignore_until_sync: bool  # set by an error

    async def serve(self, file: ServedFile, statement_seconds: float) -> None:
        """Take over once the client has logged in."""
        self._statement_seconds = statement_seconds
        self._worker = Worker(self.stream.is_gone)
        self._reported: dict[str, str] = {}
        try:
            self._session = await self._worker.run(lambda: Session(file, self._worker, self.pid))
            self._session.settings.start(self.startup_params)
            self._report_settings()
            await self._send_startup_completion()
            await self._command_loop()
        finally:
            self._worker.later(lambda: self._session.close_portals())
            self._worker.close()

    async def _dispatch(self, tag: bytes, payload: bytes) -> None:
        session = self._session
        try:
            async with asyncio.timeout(session.settings.statement_seconds(self._statement_seconds)):
                if payload is SKIPPED:
                    self._fail("54000", f"A statement or its parameters can have {MESSAGE_BYTES:,} bytes at most.")
                else:
                    await super()._dispatch(tag, payload)
        except TimeoutError:
            self._fail("57014", "canceling statement due to statement timeout")
        except asyncio.CancelledError:
            self._fail("57014", "canceling statement due to user request")
        failed = self._ignore_until_sync
        if failed and session.status != IDLE:
            session.status = FAILED
        self.tx_status = session.status
        if tag in (messages.QUERY, messages.SYNC):
            if session.status == IDLE:
                session.settings.end_transaction(commit=not failed)
                self._worker.later(partial(session.close_portals, even_held=False))
            self._report_settings()

    def _fail(self, state: str, message: str) -> None:
        if not self._ignore_until_sync:
            self.stream.write_error(PgError(state, message))
            self._ignore_until_sync = True

    def _report_settings(self) -> None:
        for name in _REPORTED:
            if (value := self._session.settings[name]) != self._reported.get(name):
                self.stream.write(messages.make_parameter_status(name, value))
                self._reported[name] = value

    async def _handle_simple_query(self, sql: str) -> None:
        session = self._session
        for text in await self._worker.run(lambda: split(sql)) or [""]:
            result = await self._worker.run(partial(session.run, text))
            if result.columns is not None:
                self._describe(result.columns, [])
            await self._send_rows(Portal(result, [False] * len(result.columns or [])), 0)
            await self.stream.drain()

    async def _handle_parse(self, parsed: messages.ParsedParse) -> None:
        def prepare() -> None:
            text, *others = split(parsed.sql) or [""]
            if others:
                raise PgError("42601", "cannot insert multiple commands into a prepared statement")
            self._session.keep(parsed.statement_name, self._session.prepare(text, parsed.param_oids))

        await self._worker.run(prepare)
        self.stream.write(messages.make_parse_complete())

    async def _handle_bind(self, parsed: messages.ParsedBind) -> None:
        def bind() -> None:
            statement = self._session.statement(parsed.statement_name)
            types = statement.parameter_types + [0] * len(parsed.params)
            values = [
                parameters.decode(data, types[index], bool(format_code_for(parsed.param_format_codes, index)))
                for index, data in enumerate(parsed.params)
            ]
            result = self._session.bind(statement, values)
            columns = result.columns or []
            binary = [bool(format_code_for(parsed.result_format_codes, at)) for at in range(len(columns))]
            if any(binary) and statement.described and _oids(statement.described) != _oids(columns):
                raise unsupported("cached plan must not change result type", R="RevalidateCachedQuery")
            self._session.open(parsed.portal_name, Portal(result, binary))

        await self._worker.run(bind)
        self.stream.write(messages.make_bind_complete())

    async def _handle_describe(self, parsed: messages.ParsedDescribeOrClose) -> None:
        if parsed.kind != messages.TARGET_STATEMENT:
            portal = self._session.portal(parsed.name)
            self._describe(portal.result.columns, portal.binary)
            return
        statement = self._session.statement(parsed.name)
        types = statement.parameter_types
        result = await self._worker.run(lambda: self._session.bind(statement, [None] * len(types)))
        statement.described = result.columns
        self.stream.write(messages.make_parameter_description([oid or pg.TEXT for oid in types]))
        self._describe(result.columns, [])

    async def _handle_execute(self, parsed: messages.ParsedExecute) -> None:
        await self._send_rows(self._session.portal(parsed.portal_name), parsed.max_rows)

    async def _handle_close(self, parsed: messages.ParsedDescribeOrClose) -> None:
        if parsed.kind == messages.TARGET_STATEMENT:
            self._session.statements.pop(parsed.name, None)
        else:
            await self._worker.run(lambda: self._session.close_portal(parsed.name))
        self.stream.write(messages.make_close_complete())

    def _describe(self, columns: list[Column] | None, binary: Sequence[bool]) -> None:
        fields = [
            messages.FieldSpec(
                column.name,
                column.type.oid,
                type_modifier=column.type.modifier,
                format_code=int(bool(binary) and binary[index]),
            )
            for index, column in enumerate(columns or [])
        ]
        self.stream.write(messages.make_row_description(fields) if fields else messages.make_no_data())

    async def _send_rows(self, portal: Portal, most: int) -> None:
        """Send up to `most` rows, or all if it is 0. The next batch is made only when the last has left."""
        result, sent, count = portal.result, 0, 64
        try:
            while not 0 < most <= sent:
                count = min(count, most - sent) if most > 0 else count
                rows, data = await self._worker.run(partial(_next_rows, portal, count))
                self.stream.write(data)
                sent += rows
                if rows < count:
                    tag = result.tag(sent)
                    done = messages.make_command_complete(tag) if tag else messages.make_empty_query_response()
                    self.stream.write(done)
                    return
                await self.stream.drain()
                count = max(min(_BATCH_VALUES // len(portal.binary), _BATCH_BYTES * rows // len(data)), 1)
        except BaseException:
            self._worker.later(result.abandon)
            raise
        self.stream.write(messages.make_portal_suspended())


def _next_rows(portal: Portal, count: int) -> tuple[int, bytes]:
    rows = portal.result.fetch(count, portal.binary)
    return len(rows), b"".join(map(messages.make_data_row, rows))


def _oids(columns: list[Column]) -> list[int]:
    return [column.type.oid for column in columns]
