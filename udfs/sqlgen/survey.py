"""Fills the tallies that decide each column's role from aggregates, so that no row leaves the database."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddduck.udfs.columns.batch import Batcher
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import Selection, declared_width
from oddduck.udfs.profile import dates
from oddduck.udfs.profile.numbers import CODE_LIKE, LONGEST_NUMBER, MISSING, NUMBER_LIKE
from oddduck.udfs.profile.patterns import regex
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.profile.tally import MOST_CATEGORIES, LongIntegers, NumericTally, TextTally
from oddduck.udfs.sqlgen.cube_queries import value_of
from oddduck.udfs.sqlgen.database import Database, fetch
from oddduck.udfs.sqlgen.literals import identifier
from oddduck.udfs.sqlgen.subjects import Subject, is_plain

_ZEROS = (r"^\D*0", "0$")  # the only digits that matter to a NumberTally


def chosen_subjects(database: Database, selection: Selection) -> list[Subject]:
    """The features that sparse_cubes would use, in name order; none for an empty table."""
    fields = _candidates(database, selection)
    numeric = [field for field in fields if field.kind is not Kind.TEXT]
    aggregates = ["count(*)", *(each for field in numeric for each in _aggregates(field, database.dialect))]
    named = ", ".join(f"{aggregate} AS a{index}" for index, aggregate in enumerate(aggregates))
    figures = iter(fetch(database, f"SELECT {named} FROM {database.table}").to_pylist()[0].values())
    survey = Survey(selection)
    survey.rows = next(figures)
    if not survey.rows:
        return []
    plain = set()
    for field in fields:
        if field.kind is Kind.TEXT:
            survey.tallies[field] = tally = _TextTally(field, database)
            plain |= {field} if tally.is_plain else set()
        else:
            survey.tallies[field] = _NumericTally(field, database, next(figures), next(figures), next(figures))
    return [Subject(use.field, use.notation, use.field in plain) for use in survey.numeric_uses()]


def _candidates(database: Database, selection: Selection) -> list[Field]:
    """The possible features, found by splitting a batch of stand-ins that have the arrays' lengths."""
    batcher, stand_ins = Batcher(selection), {}
    for field in selection.schema:
        stand_ins[field.column] = pa.nulls(1)
        if field.kind in (Kind.ARRAY, Kind.LIST) and field.column in batcher.needed:
            widths = [declared_width(field)]
            if field.kind is Kind.LIST:
                name = identifier(field)
                query = f"SELECT DISTINCT array_length({name}) AS n FROM {database.table}"
                query += f" WHERE {name} IS NOT NULL LIMIT 2"
                widths = fetch(database, query)["n"].to_pylist() or [1]
            stand_ins[field.column] = pa.array([[0] * (width or 0) for width in widths])
    return list(batcher.batch(stand_ins, np.arange(1)).columns)


def _aggregates(field: Field, dialect: str) -> tuple[str, str, str]:
    value = value_of(Subject(field), dialect)
    if field.kind in (Kind.INTEGER, Kind.NUMBER):
        return f"count({value})", f"CAST(min({value}) AS DOUBLE)", f"CAST(max({value}) AS DOUBLE)"
    # Of other kinds it only matters whether the lowest is the highest.
    return f"count({value})", "0", f"CASE WHEN min({value}) < max({value}) THEN 1 ELSE 0 END"


def _count_distinct(database: Database, field: Field) -> int:
    name = identifier(field)
    distinct = f"SELECT DISTINCT {name} AS v FROM {database.table}"
    return fetch(database, f"SELECT count(v) AS n FROM ({distinct}) AS d")["n"][0].as_py()


def _traits(patterns: Sequence[str]) -> str:
    """Which of the patterns the text `t` matches, as one value."""
    marks = ", ".join(f"CASE WHEN regexp_matches(t, {regex(each)}) THEN 'y' ELSE 'n' END" for each in patterns)
    return f"concat({marks})"


class _NumericTally(NumericTally):
    def __init__(self, field: Field, database: Database, present: int, low: float, high: float) -> None:
        super().__init__(field)
        self._database = database
        if present:
            self.present, self.low, self.high = present, low, high

    def all_distinct(self) -> bool:
        must_repeat = not self.has_long_integers and self.present > self.high - self.low + 1
        if self.field.element or must_repeat:
            return False
        return _count_distinct(self._database, self.field) == self.present

    @property
    def long_integers(self) -> LongIntegers | None:
        if not self.present or not self.has_long_integers:
            return None
        return LongIntegers(_count_distinct(self._database, self.field), self.present, 0)


class _TextTally(TextTally):
    """A tally of one text for each shape. Texts of one shape read alike, so the least stands for the rest."""

    def __init__(self, field: Field, database: Database) -> None:
        super().__init__(field)
        self._database = database
        shapes = fetch(
            database,
            rf"""
            SELECT min(t) AS least_text, max(t) AS greatest_text, count(*) AS n
            FROM (SELECT CAST({identifier(field)} AS VARCHAR) AS t FROM {database.table}) AS texts
            WHERE t IS NOT NULL
            GROUP BY
                CASE
                    WHEN length(t) <= {LONGEST_NUMBER} AND regexp_matches(t, {regex(NUMBER_LIKE)})
                    THEN concat(regexp_replace(t, '\d', '1', 'g'), {_traits(_ZEROS)})
                    ELSE {_traits((MISSING, CODE_LIKE))}
                END,
                CASE WHEN regexp_matches(t, {regex(dates.DATE_LIKE)}) THEN {_traits(dates.TRAITS)} END
            """,
        )
        examples = shapes["least_text"].combine_chunks().cast(pa.large_string())
        self._examples = {*examples.to_pylist(), *shapes["greatest_text"].to_pylist()}
        self.present = sum(shapes["n"].to_pylist())
        self.is_plain = is_plain(examples)
        if self.present and field.sql_type != "UUID":
            self.numbers.add(examples, shapes["n"].combine_chunks())
            self.dates.add(examples, shapes["n"].combine_chunks())

    @cached_property
    def distinct(self) -> int | None:
        """The number of different values, exact only for numbers. Other text is no feature, however many it has."""
        if len(self._examples) < 2 or not self.numbers.verdict():
            return len(self._examples)
        count = _count_distinct(self._database, self.field)
        return count if count <= MOST_CATEGORIES else None
