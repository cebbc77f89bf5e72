"""One client's statements, open results and transaction. It runs on the client's worker.

Nothing can be written, so a transaction is only the state that drivers expect to see.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from pg_mimic.errors import PgError
from sqlglot import exp

from oddduck.server import limits, parameters
from oddduck.server.database import ServedFile
from oddduck.server.errors import past_limit, unsupported
from oddduck.server.parsing import parse
from oddduck.server.results import Column, FetchResult, QueryResult, Result, TextResult
from oddduck.server.settings import Settings
from oddduck.server.worker import Worker

IDLE, IN_TRANSACTION, FAILED = b"I", b"T", b"E"
_NAME = r'("(?:[^"]|"")+"|\w+)'
_FLAGS = re.IGNORECASE | re.DOTALL
_DECLARE = re.compile(
    rf"DECLARE\s+{_NAME}\s+(?:NO\s+SCROLL\s+)?CURSOR\s+(?:(WITH\s+HOLD\s+)|WITHOUT\s+HOLD\s+)?FOR\s+(.*)",
    _FLAGS,
)
_LEAVES_FAILURE = re.compile(r"(COMMIT|END|ROLLBACK|ABORT)\b|$", _FLAGS)


@dataclass
class Statement:
    text: str
    query: exp.Expr | None
    parameter_types: list[int]
    described: list[Column] | None = None


@dataclass
class Portal:
    result: Result
    binary: Sequence[bool] = field(default_factory=list)
    outlives_transaction: bool = False


class Session:
    def __init__(self, file: ServedFile, worker: Worker, process_id: int) -> None:
        self.settings = Settings(file.current().catalog.time_zones, process_id)
        self.status = IDLE
        self.statements: dict[str, Statement] = {}
        self.portals: dict[str, Portal] = {}
        self._file = file
        self._worker = worker
        any_words = r"(?:\s+[\w\s,]*)?"
        self._commands: dict[str, Callable[..., Result]] = {
            "": lambda: Result(""),
            rf"(?:BEGIN|START\s+TRANSACTION){any_words}": lambda: Result("BEGIN", self._begin),
            rf"ROLLBACK\s+(?:\w+\s+)?TO\s+(?:SAVEPOINT\s+)?{_NAME}": lambda _: Result("ROLLBACK", self._begin),
            r"(COMMIT|END|ROLLBACK|ABORT)(?:\s+(?:WORK|TRANSACTION))?": self._end,
            rf"(SAVEPOINT|RELEASE)\s+(?:SAVEPOINT\s+)?{_NAME}": lambda verb, _: Result(verb.upper()),
            rf"SET\s+(?:SESSION\s+CHARACTERISTICS\s+AS\s+)?TRANSACTION{any_words}": lambda: Result("SET"),
            r"SET\s+(?:SESSION\s+|(LOCAL)\s+)?(?:TIME\s+ZONE\s|([\w.]+)\s*(?:=|\sTO\s))\s*(.+)": self._set,
            r"RESET\s+([\w.]+)": lambda name: Result("RESET", lambda: self._reset(name)),
            r"SHOW\s+([\w.\s]+)": self._show,
            r"DISCARD\s+ALL": lambda: Result("DISCARD ALL", self._discard),
            rf"DEALLOCATE\s+(?:PREPARE\s+)?{_NAME}": self._deallocate,
            rf"FETCH\s+(?:FORWARD\s+|NEXT\s+)?(?:(\d+|ALL)\s+)?(?:FROM\s+|IN\s+)?{_NAME}": self._fetch,
            rf"CLOSE\s+{_NAME}": self._close,
        }

    def prepare(self, text: str, declared_types: Sequence[int] = ()) -> Statement:
        self._refuse_if_failed(text)
        if self._command(text):
            return Statement(text, None, [])
        declaration = _DECLARE.fullmatch(text)
        query = parse(declaration[3] if declaration else text)
        return Statement(text, query, parameters.parameter_types(query, declared_types))

    def keep(self, name: str, statement: Statement) -> None:
        self.statements.pop(name, None)
        size = sum(len(each.text) for each in [statement, *self.statements.values()])
        if len(self.statements) >= limits.PREPARED_STATEMENTS or size > limits.PREPARED_BYTES:
            raise past_limit("This connection has too many prepared statements. Deallocate some.")
        self.statements[name] = statement

    def bind(self, statement: Statement, values: Sequence[parameters.Value]) -> Result:
        self._refuse_if_failed(statement.text)
        if statement.query is None:
            return self._command(statement.text)[0]()
        query = parameters.bind(statement.query, statement.parameter_types, values)
        result = QueryResult(query, self._file, self.settings, self._worker)
        if declaration := _DECLARE.fullmatch(statement.text):
            portal = Portal(result, outlives_transaction=bool(declaration[2]))
            return Result("DECLARE CURSOR", lambda: self.open(_unquoted(declaration[1]), portal))
        return result

    def run(self, text: str) -> Result:
        return self.bind(self.prepare(text), [])

    def open(self, name: str, portal: Portal) -> None:
        self.close_portal(name)
        if name and len(self.portals.keys() - {""}) >= limits.OPEN_RESULTS:
            raise past_limit(f"A connection can have {limits.OPEN_RESULTS} cursors open. Close some.")
        self.portals[name] = portal

    def portal(self, name: str) -> Portal:
        if name not in self.portals:
            raise PgError("34000", f'cursor "{name}" does not exist')
        return self.portals[name]

    def statement(self, name: str) -> Statement:
        if name not in self.statements:
            raise PgError("26000", f'prepared statement "{name}" does not exist')
        return self.statements[name]

    def close_portal(self, name: str) -> None:
        if portal := self.portals.pop(name, None):
            portal.result.close()

    def _end_transaction(self, commit: bool) -> None:
        self.status = IDLE
        self.settings.end_transaction(commit)
        self.close_portals(even_held=False)

    def close_portals(self, even_held: bool = True) -> None:
        for name, portal in list(self.portals.items()):
            if even_held or not portal.outlives_transaction:
                self.close_portal(name)

    def _refuse_if_failed(self, text: str) -> None:
        if self.status == FAILED and not _LEAVES_FAILURE.match(text):
            raise PgError("25P02", "current transaction is aborted, commands ignored until end of transaction block")

    def _command(self, text: str) -> list[Callable[[], Result]]:
        found = [(make, re.fullmatch(pattern, text, _FLAGS)) for pattern, make in self._commands.items()]
        return [partial(make, *match.groups()) for make, match in found if match]

    def _begin(self) -> None:
        self.status = IN_TRANSACTION

    def _end(self, verb: str) -> Result:
        commit = verb.upper() in ("COMMIT", "END") and self.status != FAILED
        return Result("COMMIT" if commit else "ROLLBACK", lambda: self._end_transaction(commit))

    def _set(self, local: str | None, name: str | None, text: str) -> Result:
        value = None if text.upper() in ("DEFAULT", "LOCAL") else re.sub("['\"]", "", text)
        return Result("SET", lambda: self.settings.set(name or "timezone", value, bool(local)))

    def _reset(self, name: str) -> None:
        for each in dict(self.settings.items()) if name.upper() == "ALL" else [name]:
            self.settings.set(each, None)

    def _show(self, words: str) -> Result:
        name = "_".join(words.lower().split()).removesuffix("_level").replace("time_zone", "timezone")
        if name == "all":
            return TextResult(["name", "setting"], self.settings.items())
        return TextResult([name], [[self.settings[name]]])

    def _discard(self) -> None:
        self._reset("ALL")
        self.statements.clear()
        self.close_portals()

    def _deallocate(self, name: str) -> Result:
        if name.upper() == "ALL":
            return Result("DEALLOCATE ALL", self.statements.clear)
        return Result("DEALLOCATE", lambda: self.statements.pop(_unquoted(name), None))

    def _fetch(self, count: str | None, name: str) -> Result:
        if count == "0":
            raise unsupported("Cursors only move forward on this server.")
        rows = math.inf if (count or "").upper() == "ALL" else int(count or 1)
        return FetchResult(self.portal(_unquoted(name)).result, rows)

    def _close(self, name: str) -> Result:
        if name.upper() == "ALL":
            return Result("CLOSE CURSOR ALL", self.close_portals)
        return Result("CLOSE CURSOR", lambda: self.close_portal(_unquoted(name)))


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()
