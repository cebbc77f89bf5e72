"""Reads a client's text as Postgres SQL, and writes a translated tree as DuckDB's.

Calls are kept as they were written: sqlglot's own translation of them cannot know their arguments' types.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.errors import ParseError, TokenError, UnsupportedError
from sqlglot.tokens import Token, TokenType  # type: ignore[attr-defined]

from oddduck.server.dialect.nodes import call, rewrite
from oddduck.server.errors import PgError, not_reading, unsupported

_POSTGRES, _DUCKDB = Dialect.get_or_raise("postgres"), Dialect.get_or_raise("duckdb")
# sqlglot would shift the subscripts that it takes for integers, and only those.
_POSTGRES.INDEX_OFFSET = _DUCKDB.INDEX_OFFSET = 0
_QUERY_START = re.compile(r"(?i)\(|(SELECT|WITH|VALUES|TABLE|FROM)\b")
_AS_WRITTEN = "sqlglot.anonymous"  # as a comment after a call
# sqlglot parses some ordinary calls in a way of its own. This prefix hides them from it until the tree is built.
_HIDDEN = "call of "
_SPECIAL_SYNTAX = {"cast", "try_cast", "extract", "overlay", "position", "substring", "trim", "char"}
_TO_HIDE = {name.lower() for name in _POSTGRES.parser_class.FUNCTION_PARSERS} - _SPECIAL_SYNTAX | {"if", "list"}
_INTERVAL_FIELDS = {"year", "month", "day", "hour", "minute", "second"}
_STRINGS = {TokenType.STRING, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING, TokenType.NATIONAL_STRING}
# Syntax that is a call to Postgres, with the function's name and sqlglot's keys for its arguments.
_CALLS: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.AtTimeZone: ("timezone", "zone", "this"),
    exp.CurrentCatalog: ("current_catalog",),
    exp.CurrentDate: ("current_date",),
    exp.CurrentSchema: ("current_schema",),
    exp.CurrentTimestamp: ("current_timestamp", "this"),
    exp.CurrentUser: ("current_user",),
    exp.Extract: ("extract", "this", "expression"),
    exp.Localtime: ("localtime", "this"),
    exp.Localtimestamp: ("localtimestamp", "this"),
    exp.Overlay: ("overlay", "this", "expression", "from_", "for_"),
    exp.SessionUser: ("session_user",),
    exp.StrPosition: ("position", "this", "substr"),
    exp.Substring: ("substring", "this", "start", "length"),
    exp.Trim: ("btrim", "this", "expression"),
}
_TRIMS = {"LEADING": "ltrim", "TRAILING": "rtrim"}


def split(text: str) -> list[str]:
    """The statements of a batch, as they were written."""
    runs = groupby(_tokens(text), lambda token: token.token_type == TokenType.SEMICOLON)
    statements = [list(tokens) for is_between, tokens in runs if not is_between]
    return [text[tokens[0].start : tokens[-1].end + 1].rstrip() for tokens in statements]


def parse(statement: str) -> exp.Expr:
    if not _QUERY_START.match(statement):
        raise not_reading()
    tokens = _tokens(statement)
    for step in (_without_catalog, _interval_casts, _marked):
        tokens = list(step(tokens))
    try:
        query, *others = _POSTGRES.parser().parse(tokens, statement)
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        found = error.errors[0] if error.errors else {}
        where = f' at or near "{found["highlight"]}"' if found.get("highlight") else ""
        raise PgError("42601", f"syntax error{where}") from error
    if others or not isinstance(query, exp.Query | exp.Values) or query.find(exp.Into, exp.Lock, exp.DML):
        raise not_reading()
    for node in query.find_all(exp.Anonymous, exp.Identifier):
        if node.name.startswith(_HIDDEN) and not node.args.get("quoted"):
            node.set("this", node.name.removeprefix(_HIDDEN))
    for syntax in list(query.find_all(exp.Column, *_CALLS)):
        rewrite(syntax, _as_call)
    for distinct in list(query.find_all(exp.Distinct)):
        _separate_arguments(distinct)
    for node in list(query.find_all(exp.IgnoreNulls)):
        if isinstance(function := node.parent, exp.Anonymous):  # it belongs to the call, and not to its last argument
            node.replace(node.this)
            function.replace(exp.IgnoreNulls(this=function.copy()))
    return query


def render(query: exp.Expr) -> str:
    """Write the tree as DuckDB's SQL, changing it on the way."""
    for node in query.find_all(exp.IgnoreNulls):  # sqlglot writes it only in the calls that it knows
        if isinstance(node.this, exp.Anonymous):
            node.set("this", exp.func(node.this.name, *node.this.expressions, dialect="duckdb", copy=False))
    try:
        return _DUCKDB.generate(
            query, copy=False, normalize_functions=False, comments=False, unsupported_level=ErrorLevel.IMMEDIATE
        )
    except UnsupportedError as error:
        raise unsupported(str(error)) from error


def _as_call(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.Column):
        is_bare_word = not node.table and not node.this.args.get("quoted")
        return call(node.name) if is_bare_word and node.name.lower() in ("user", "current_role") else None
    name, *keys = _CALLS[type(node)]
    return call(_TRIMS.get(str(node.args.get("position")), name), *filter(None, map(node.args.get, keys)))


def _separate_arguments(distinct: exp.Distinct) -> None:
    """Undo sqlglot's taking all the arguments of `string_agg(DISTINCT x, ',' ORDER BY x)` for one row."""
    if len(distinct.expressions) < 2:
        return
    first, *others = distinct.expressions
    distinct.set("expressions", [first])
    order = distinct.parent if isinstance(distinct.parent, exp.Order) else None
    function = (order or distinct).parent
    if order is not None:
        order.set("this", others[-1])
        others[-1] = order
    if function is not None:
        function.set("expressions", [distinct, *others])


def _tokens(text: str) -> list[Token]:
    try:
        return _POSTGRES.tokenize(text)
    except TokenError as error:
        raise PgError("42601", "syntax error: a string, name or comment is malformed") from error


def _words(tokens: list[Token]) -> list[str]:
    """Each token in lower case, or empty for a string. Some spare ones at the end allow a look ahead."""
    return [token.text.lower() if token.token_type not in _STRINGS else "" for token in tokens] + [""] * 6


def _without_catalog(tokens: list[Token]) -> Iterator[Token]:
    """Drops `pg_catalog.` from all but tables, and `OPERATOR(...)` from around an operator."""
    words, dropped = _words(tokens), set()
    for index, token in enumerate(tokens):
        word, following = words[index], words[index + 1 : index + 4]
        is_table = following[1].startswith("pg_") and following[2] != "("
        is_helper = word == "information_schema" and following[2] == "("
        if following[0] == "." and ((word == "pg_catalog" and not is_table) or is_helper):
            dropped |= {index, index + 1}
        if token.token_type == TokenType.OPERATOR and following[0] == "(" and ")" in words[index : index + 7]:
            dropped |= {index, index + 1, words.index(")", index)}
        if index not in dropped:
            yield token


def _interval_casts(tokens: list[Token]) -> Iterator[Token]:
    """Makes `INTERVAL '2 mons'` a cast, where sqlglot would take the string apart."""
    words, index = _words(tokens), 0
    while index < len(tokens):
        is_constant = index + 1 < len(tokens) and tokens[index + 1].token_type in _STRINGS
        if tokens[index].token_type != TokenType.INTERVAL or not is_constant:
            yield tokens[index]
            index += 1
            continue
        keyword, text, field = tokens[index], tokens[index + 1], words[index + 2]
        index += 2
        if field.removesuffix("s") in (*_INTERVAL_FIELDS, "week", "quarter"):  # Postgres takes some for a heading
            amount = r"[-+]?[\d.]+" if field == "second" else r"[-+]?\d+"
            if field not in _INTERVAL_FIELDS or not re.fullmatch(amount, text.text) or words[index + 1] in ("to", "("):
                raise unsupported("Write the units of an interval inside its string, as in INTERVAL '1 day 2 hours'.")
            text.text += f" {field}"
            index += 1
        marks = [(TokenType.VAR, "CAST"), (TokenType.L_PAREN, "("), (TokenType.ALIAS, "AS"), (TokenType.R_PAREN, ")")]
        name, opening, alias, closing = (Token(*mark, text.line, text.col, text.start, text.end) for mark in marks)
        yield from (name, opening, text, alias, keyword, closing)


def _marked(tokens: list[Token]) -> Iterator[Token]:
    words = _words(tokens)
    for index, token in enumerate(tokens):
        before, word, after = words[index - 1 : index + 2] if index else ["", *words[:2]]
        is_name = before == "as" or (before == "." and tokens[index - 1].token_type == TokenType.DOT)
        token.comments = [_AS_WRITTEN] * (token.token_type == TokenType.R_PAREN)
        if after == "(" and word in _TO_HIDE:
            token.token_type, token.text = TokenType.VAR, _HIDDEN + word
        elif is_name and word in ("select", "with", "values", "table", "from") and after != "(":
            token.token_type, token.text = TokenType.IDENTIFIER, word  # any word may be a column's name
        elif before == "::" and (word, after) == ("oid", "["):  # sqlglot takes an array only of an unknown type
            token.token_type, token.text = TokenType.VAR, "object_id"
        yield token
