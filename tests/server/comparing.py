"""Asks the server and a real PostgreSQL the same, and compares their answers."""

import json
import math
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import psycopg

FLOAT4, FLOAT8, NUMERIC, JSON, JSONB, FLOAT8_ARRAY = 700, 701, 1700, 114, 3802, 1022


class Answer(NamedTuple):
    names: list
    types: list
    rows: list  # of bytes, as they were sent


def answer(client, sql, binary=False):
    """The result, or the error."""
    try:
        result = client.execute(sql, binary=binary).pgresult
    except psycopg.Error as error:
        return error
    columns = range(result.nfields)
    rows = [[result.get_value(row, column) for column in columns] for row in range(result.ntuples)]
    return Answer([result.fname(each) for each in columns], [result.ftype(each) for each in columns], rows)


def same_rows(ours, theirs):
    if [len(row) for row in ours.rows] != [len(row) for row in theirs.rows]:
        return False
    rows = zip(ours.rows, theirs.rows, strict=True)
    return all(_same(*cells) for pair in rows for cells in zip(*pair, theirs.types, strict=True))


def _same(ours, theirs, kind):
    """A sum of floats depends on its order, and some numerics are kept to 15 digits."""
    if ours == theirs or None in (ours, theirs):
        return ours == theirs
    with suppress(ValueError, ArithmeticError):
        if kind in (FLOAT4, FLOAT8, NUMERIC):
            tolerance = 1e-6 if kind == FLOAT4 else 1e-12
            return math.isclose(Decimal(ours.decode()), Decimal(theirs.decode()), rel_tol=tolerance, abs_tol=1e-15)
        if kind == FLOAT8_ARRAY:
            pairs = zip(ours[1:-1].split(b","), theirs[1:-1].split(b","), strict=True)
            return all(_same(*pair, FLOAT8) for pair in pairs)
        if kind in (JSON, JSONB):
            return json.loads(ours) == json.loads(theirs)
    return False
