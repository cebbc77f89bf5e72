"""One client's statements, open results and transaction. It runs on the client's worker.

Nothing can be written, so a transaction holds only settings, cursors and perhaps one version of the file.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from sqlglot import exp

from oddduck.server import limits
from oddduck.server.database import Database, ServedFile
from oddduck.server.dialect import parameters
from oddduck.server.dialect.nodes import all_of
from oddduck.server.dialect.parsing import parse
from oddduck.server.dialect.scalars import unquoted
from oddduck.server.errors import PgError, past_limit, unsupported
from oddduck.server.results import CopyResult, FetchResult, QueryResult, Result
from oddduck.server.settings import Settings, State
from oddduck.server.worker import Worker

IDLE, IN_TRANSACTION, FAILED = b"I", b"T", b"E"
_NAME = r'("(?:[^"]|"")+"|\w+)'
_FLAGS = re.IGNORECASE | re.DOTALL
_DECLARE = re.compile(
    rf"DECLARE\s+{_NAME}\s+(?:NO\s+SCROLL\s+)?CURSOR\s+(?:(WITH\s+HOLD\s+)|WITHOUT\s+HOLD\s+)?FOR\s+(.*)",
    _FLAGS,
)
_COPY = re.compile(r'COPY\s*(?:\((.*)\)|((?:[\w.]|"[^"]*")+)\s*(?:\(([^()]*)\))?)\s*TO\s+STDOUT\b(.*)', _FLAGS)
_COPY_OPTIONS = {"with", "format", "binary", "csv", "text", "header"}
_ISOLATION = re.compile(r"ISOLATION\s+LEVEL\s+(SERIALIZABLE|\w+\s+\w+)", _FLAGS)
_LEAVES_FAILURE = re.compile(r"(COMMIT|END|ROLLBACK|ABORT)\b|$", _FLAGS)


@dataclass
class Statement:
    text: str
    query: exp.Expr | None
    parameter_types: list[int]
    described: list[int] | None = None  # the types that the client was told to expect


@dataclass
class Portal:
    result: Result
    binary: Sequence[bool] = field(default_factory=list)
    outlives_transaction: bool = False

    def __post_init__(self) -> None:
        self.binary = self.binary or [False] * len(self.result.columns)


class Session:
    def __init__(self, file: ServedFile, worker: Worker, process_id: int) -> None:
        self.settings = Settings(file.current().catalog.time_zones, process_id)
        self.status = IDLE
        self.statements: dict[str, Statement] = {}
        self.portals: dict[str, Portal] = {}
        self._file = file
        self._worker = worker
        self._snapshot: Database | None = None
        self._savepoints: list[tuple[str, State]] = []
        modes = r"(\s+[\w\s,]*)?"
        self._commands: dict[str, Callable[..., Result]] = {
            "": lambda: Result(""),
            rf"(?:BEGIN|START\s+TRANSACTION){modes}": lambda words: Result("BEGIN", partial(self._begin, words)),
            rf"ROLLBACK\s+(?:\w+\s+)?TO\s+(?:SAVEPOINT\s+)?{_NAME}": partial(self._savepoint, "ROLLBACK"),
            r"(COMMIT|END|ROLLBACK|ABORT)(?:\s+(?:WORK|TRANSACTION))?": self._end,
            rf"(SAVEPOINT|RELEASE)\s+(?:SAVEPOINT\s+)?{_NAME}": self._savepoint,
            rf"SET\s+(SESSION\s+CHARACTERISTICS\s+AS\s+)?TRANSACTION{modes}": self._set_transaction,
            r"SET\s+(?:SESSION\s+|(LOCAL)\s+)?(ROLE|SESSION\s+AUTHORIZATION|SCHEMA|NAMES)\s+(\S+)": self._set,
            r"SET\s+(?:SESSION\s+|(LOCAL)\s+)?(?:TIME\s+ZONE\s|([\w.\"]+)\s*(?:=|\sTO\s))\s*(.+)": self._set,
            r'RESET\s+([\w.\s"]+)': lambda name: Result("RESET", lambda: self._reset(_setting(name))),
            rf"UNLISTEN\s*(?:\*|{_NAME})": lambda _: Result("UNLISTEN"),
            r"DISCARD\s+(TEMP|PLANS|SEQUENCES)(?:ORARY)?": lambda what: Result(f"DISCARD {what.upper()}"),
            r'SHOW\s+([\w.\s"]+)': self._show,
            r"DISCARD\s+ALL": lambda: Result("DISCARD ALL", self._discard),
            rf"DEALLOCATE\s+(?:PREPARE\s+)?{_NAME}": self._deallocate,
            rf"FETCH\s+(?:FORWARD\s+|NEXT\s+)?(?:(\d+|ALL)\s+)?(?:FROM\s+|IN\s+)?{_NAME}": self._fetch,
            rf"CLOSE\s+{_NAME}": self._close,
        }

    def prepare(self, text: str, declared_types: Sequence[int] = ()) -> Statement:
        self._refuse_if_failed(text)
        if self._command(text):
            return Statement(text, None, [])
        query = parse(_query_in(text))
        return Statement(text, query, parameters.declared_types(query, declared_types))

    def keep(self, name: str, statement: Statement) -> None:
        self.statements.pop(name, None)
        size = sum(len(each.text) for each in [statement, *self.statements.values()])
        if len(self.statements) >= limits.PREPARED_STATEMENTS or size > limits.PREPARED_BYTES:
            raise past_limit("This connection has too many prepared statements. Deallocate some.")
        self.statements[name] = statement

    def describe(self, statement: Statement) -> Result:
        """A result that is not to be run. The parameters that had no type get the one that their place needs."""
        if not all(statement.parameter_types):
            self.bind(statement, None)
        return self.bind(statement, None)

    def bind(self, statement: Statement, values: Sequence[parameters.Value] | None) -> Result:
        self._refuse_if_failed(statement.text)
        if statement.query is None:
            return self._command(statement.text)[0]()
        query = parameters.bind(statement.query, statement.parameter_types, values)
        result = QueryResult(query, self._database(), self.settings, self._worker)
        if declaration := _DECLARE.fullmatch(statement.text):
            portal = Portal(result, outlives_transaction=bool(declaration[2]))
            return Result("DECLARE CURSOR", lambda: self.open(unquoted(declaration[1]), portal))
        if copy := _COPY.fullmatch(statement.text):
            return _copy_result(result, copy[4])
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

    def end_transaction(self, commit: bool) -> None:
        self.status = IDLE
        self._snapshot = None
        self._savepoints.clear()
        self.settings.end_transaction(commit)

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

    def _database(self) -> Database:
        """The version of the file to query. From its first query on, a repeatable transaction keeps to one."""
        if self.settings["transaction_isolation"].startswith("read "):
            return self._file.current()
        self._snapshot = self._snapshot or self._file.current()
        return self._snapshot

    def _begin(self, modes: str | None) -> None:
        self._set_isolation("transaction_isolation", modes)
        self.settings.transaction_start()
        self.status = IN_TRANSACTION

    def _set_transaction(self, for_session: str | None, modes: str | None) -> Result:
        name = "default_transaction_isolation" if for_session else "transaction_isolation"
        return Result("SET", partial(self._set_isolation, name, modes))

    def _set_isolation(self, setting: str, modes: str | None) -> None:
        if level := _ISOLATION.search(modes or ""):
            self.settings.set(setting, " ".join(level[1].split()))

    def _savepoint(self, verb: str, name: str) -> Result:
        verb, name = verb.upper(), unquoted(name)

        def act() -> None:
            if self.status == IDLE:
                raise PgError("25P01", f"{verb} can only be used in transaction blocks")
            if verb == "SAVEPOINT":
                if len(self._savepoints) >= limits.SAVEPOINTS:
                    del self._savepoints[0]  # some drivers set one for each statement, and release none
                self._savepoints.append((name, self.settings.save()))
                return
            places = [place for place, (each, _) in enumerate(self._savepoints) if each == name]
            if not places:
                raise PgError("3B001", f'savepoint "{name}" does not exist')
            if verb == "ROLLBACK":
                self.settings.restore(self._savepoints[places[-1]][1])
                self.status = IN_TRANSACTION
            del self._savepoints[places[-1] + (verb == "ROLLBACK") :]

        return Result(verb, act)

    def _end(self, verb: str) -> Result:
        commit = verb.upper() in ("COMMIT", "END") and self.status != FAILED

        def act() -> None:
            self.end_transaction(commit)
            self.close_portals(even_held=False)

        return Result("COMMIT" if commit else "ROLLBACK", act)

    def _set(self, local: str | None, name: str | None, text: str) -> Result:
        value = None if text.upper() in ("DEFAULT", "LOCAL") else re.sub("['\"]", "", text)
        return Result("SET", lambda: self.settings.set(_setting(name or "timezone"), value, bool(local)))

    def _reset(self, name: str) -> None:
        for each in dict(self.settings.items()) if name.upper() == "ALL" else [name]:
            self.settings.set(each, None)

    def _show(self, words: str) -> Result:
        if (name := _setting(words)) == "all":
            query = all_of(exp.values(self.settings.items(), "settings", ["name", "setting"]))
        else:
            query = exp.select(exp.convert(self.settings[name]).as_(name, quoted=True))
        return QueryResult(query, self._file.current(), self.settings, self._worker, "SHOW")

    def _discard(self) -> None:
        self._reset("ALL")
        self.statements.clear()
        self.close_portals()

    def _deallocate(self, name: str) -> Result:
        if name.upper() == "ALL":
            return Result("DEALLOCATE ALL", self.statements.clear)
        return Result("DEALLOCATE", lambda: self.statements.pop(unquoted(name), None))

    def _fetch(self, count: str | None, name: str) -> Result:
        if count == "0":
            raise unsupported("Cursors only move forward on this server.")
        rows = math.inf if (count or "").upper() == "ALL" else int(count or 1)
        return FetchResult(self.portal(unquoted(name)).result, rows)

    def _close(self, name: str) -> Result:
        if name.upper() == "ALL":
            return Result("CLOSE CURSOR ALL", self.close_portals)
        return Result("CLOSE CURSOR", lambda: self.close_portal(unquoted(name)))


def _setting(words: str) -> str:
    name = "_".join(words.lower().replace('"', "").split()).removesuffix("_level")
    return {"time_zone": "timezone", "schema": "search_path", "names": "client_encoding"}.get(name, name)


def _query_in(statement: str) -> str:
    if declaration := _DECLARE.fullmatch(statement):
        return declaration[3]
    if copy := _COPY.fullmatch(statement):
        query, table, columns, _ = copy.groups()
        return query.strip() if table is None else f"SELECT {columns or '*'} FROM {table}"
    return statement


def _copy_result(query: QueryResult, options: str) -> Result:
    settings = " ".join(re.findall(r"[^\s(),'\"]+", options.lower()))
    words = set(re.sub(r"header (false|off|0)\b|(?<=header) (true|on|1)\b", "", settings).split())
    if words - _COPY_OPTIONS or "''" in options:
        raise unsupported("Of COPY's options, FORMAT and HEADER are supported.")
    return CopyResult(query, next(iter(words & {"binary", "csv"}), "text"), "header" in words)
