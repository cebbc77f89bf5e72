"""Reads a client's text as Postgres SQL."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import groupby

from pg_mimic.errors import PgError
from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token, TokenType  # type: ignore[attr-defined]

from oddduck.server.errors import not_reading

OWN = "memory.postgres."  # qualifies the functions and tables that stand in for Postgres's
_POSTGRES = Dialect.get_or_raise("postgres")
_QUERY_START = re.compile(r"(?i)\(|(SELECT|WITH|VALUES|TABLE|FROM)\b")
# sqlglot would rework these with another meaning, so it is not let to recognise them.
_REWRITTEN_LATER = {"to_char", "to_date", "to_timestamp", "version", "current_setting", "set_config"}


@cache
def functions_sql() -> str:
    return (files("oddduck.server") / "functions.sql").read_text("utf-8")


@cache
def _own_functions() -> set[str]:
    return set(re.findall(r"CREATE MACRO (\w+)", functions_sql())) | _REWRITTEN_LATER


def split(text: str) -> list[str]:
    """The statements of a batch, as they were written."""
    runs = groupby(_tokens(text), lambda token: token.token_type == TokenType.SEMICOLON)
    statements = [list(tokens) for is_between, tokens in runs if not is_between]
    return [text[tokens[0].start : tokens[-1].end + 1].rstrip() for tokens in statements]


def parse(statement: str) -> exp.Expr:
    if not _QUERY_START.match(statement):
        raise not_reading()
    try:
        query, *others = _POSTGRES.parser().parse(list(_marked(_tokens(statement))), statement)
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        found = error.errors[0] if error.errors else {}
        where = f' at or near "{found["highlight"]}"' if found.get("highlight") else ""
        raise PgError("42601", f"syntax error{where}") from error
    if others or not isinstance(query, exp.Query | exp.Values) or query.find(exp.Into, exp.Lock, exp.DML):
        raise not_reading()
    return query


def call(name: str, *arguments: exp.Expr) -> exp.Expr:
    """A call that sqlglot writes as it is."""
    return exp.Anonymous(this=name, expressions=list(arguments))


def _tokens(text: str) -> list[Token]:
    try:
        return _POSTGRES.tokenize(text)
    except TokenError as error:
        raise PgError("42601", "syntax error: a string, name or comment is malformed") from error


def _marked(tokens: list[Token]) -> Iterator[Token]:
    """Drops `pg_catalog.` from all but tables, and qualifies the functions that are defined here."""
    words = [token.text.lower() if token.token_type != TokenType.STRING else "" for token in tokens]
    words += [""] * 3
    skip = 0
    for index, token in enumerate(tokens):
        word, following = words[index], words[index + 1 : index + 4]
        is_table = following[1].startswith("pg_") and following[2] != "("
        is_helper = word == "information_schema" and following[2] == "("
        if following[0] == "." and ((word == "pg_catalog" and not is_table) or is_helper):
            skip = 2
        if skip:
            skip -= 1
            continue
        if following[0] == "(" and word in _own_functions() and words[index - 1] not in ("::", "as"):
            token.token_type, token.text = TokenType.VAR, OWN + word
        yield token
