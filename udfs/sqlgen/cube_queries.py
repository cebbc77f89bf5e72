"""The queries of search_cubes, in SQL that sqlglot can translate.

They name feature i `v{i}`, its range `r{i}`, the j-th `per` column `k{j}` and the group's number `g`.
"""

from collections.abc import Sequence

from oddduck.udfs.arrays import Ints
from oddduck.udfs.columns.column import Field
from oddduck.udfs.sqlgen.database import fetchable
from oddduck.udfs.sqlgen.literals import FLOATS, key_subject, sortable
from oddduck.udfs.sqlgen.subjects import Subject


def value_of(subject: Subject, dialect: str) -> str:
    """The feature's value, with NULL for NaN."""
    sql = subject.sql(dialect)
    if subject.typed.sql_type not in FLOATS or (subject.notation and not subject.is_plain_text):
        return sql
    return f"CASE WHEN NOT isnan({sql}) THEN {sql} END"


def values(table: str, subjects: Sequence[Subject], per: Sequence[Field], dialect: str) -> str:
    keys = [f"{key_subject(field)[0]} AS k{index}" for index, field in enumerate(per)]
    features = [f"{value_of(subject, dialect)} AS v{index}" for index, subject in enumerate(subjects)]
    return f"SELECT {', '.join(keys + features)} FROM {table}"


def is_infinite(subject: Subject, index: int, dialect: str) -> str | None:
    infinities = subject.infinities(dialect)
    if infinities is None:
        return None
    listed = ", ".join(f"CAST('{text}' AS {subject.typed.sql_type})" for text in infinities)
    return f"coalesce(v{index} IN ({listed}), false)"


def groups(values: str, keys: int, features: int, infinite: dict[int, str]) -> str:
    """Each group's number and key, its rows that can be judged, and its infinities in each feature."""
    key_list = ", ".join(f"k{index}" for index in range(keys))
    has_value = " OR ".join(f"v{index} IS NOT NULL" for index in range(features))
    judged = f"({has_value}) AND NOT ({' OR '.join(infinite.values()) or 'false'})"
    tests = {"judged": judged} | {f"infinite{index}": test for index, test in infinite.items()}
    counts = [f"count(CASE WHEN {test} THEN 1 END) AS {name}" for name, test in tests.items()]
    if not keys:
        return f"SELECT 0 AS g, {', '.join(counts)} FROM ({values}) AS v"
    order = ", ".join(f"k{index} ASC" for index in range(keys))
    return f"""
        SELECT row_number() OVER (ORDER BY {order}) - 1 AS g, {key_list}, {", ".join(counts)}
        FROM ({values}) AS v
        GROUP BY {key_list}
    """


def finite_rows(values: str, groups: str, keys: int, infinite: Sequence[str]) -> str:
    """The features and group of the rows without an infinity."""
    where = f" WHERE NOT ({' OR '.join(infinite)})" if infinite else ""
    if not keys:
        return f"SELECT 0 AS g, v.* FROM ({values}) AS v{where}"
    same_key = " AND ".join(f"v.k{index} IS NOT DISTINCT FROM n.k{index}" for index in range(keys))
    return f"SELECT n.g, v.* FROM ({values}) AS v JOIN {groups} AS n ON {same_key}{where}"


def ranges(rows: str, index: int, field: Field, tiles: int, is_grouped: bool) -> str:
    """One feature's ranges in order. Equal values share the middle one of the tiles that they fell in."""
    order = sortable(f"v{index}", field)
    low, high = (
        fetchable(f"{end}(v)" if order == f"v{index}" else f"arg_{end}(v, {sortable('v', field)})", field)
        for end in ("min", "max")
    )
    partition = "PARTITION BY g " if is_grouped else ""
    return f"""
        WITH tiled AS (
            SELECT g, v{index} AS v, ntile({tiles}) OVER ({partition}ORDER BY {order} ASC) AS tile
            FROM ({rows}) AS r
            WHERE v{index} IS NOT NULL
        ),
        labelled AS (
            SELECT g, v, (min(tile) + max(tile)) >> 1 AS label, count(*) AS copies FROM tiled GROUP BY g, v
        )
        SELECT g, label, {low} AS low, {high} AS high, CAST(sum(copies) AS BIGINT) AS depth
        FROM labelled
        GROUP BY g, label
        ORDER BY g ASC, label ASC
    """


def coded(rows: str, highs: str, fields: dict[int, Field], range_counts: Sequence[int]) -> str:
    """Each row's range in each of `fields`. `highs` has a row per group, with range r's high as h{i}_{r}."""
    casts, codes = [], []
    for index, field in fields.items():
        names = [f"h{index}_{code}" for code in range(range_counts[index])]
        casts += [f"CAST({name} AS {field.sql_type}) AS {name}" for name in names]
        cases = " ".join(f"WHEN v{index} <= {name} THEN {code}" for code, name in enumerate(names))
        codes.append(f"CAST(CASE {cases} END AS SMALLINT) AS r{index}")
    return f"""
        SELECT CAST(r.g AS INT) AS g, {", ".join(codes)}
        FROM ({rows}) AS r JOIN (SELECT g, {", ".join(casts)} FROM {highs}) AS h ON r.g = h.g
    """


def cell_counts(coded: str, columns: Sequence[int], sets: str, dims: int, base: int, group: int | None) -> str:
    """The rows in each non-empty cube of a batch of column sets.

    Set s has its columns' places in `columns`, counted from 1, as p0, p1... A cube's cell is its ranges
    read as digits in `base`.
    """
    cell = "CAST(codes[p0] AS BIGINT)"
    for place in range(1, dims):
        cell = f"({cell}) * {base} + codes[p{place}]"
    codes = ", ".join(f"r{column}" for column in columns)
    where = "" if group is None else f"WHERE g = {group}"
    return f"""
        SELECT g, s, cell, count(*) AS n
        FROM (
            SELECT g, s, {cell} AS cell
            FROM (SELECT g, [{codes}] AS codes FROM {coded} {where}) AS c
            CROSS JOIN {sets}
        ) AS cells
        WHERE cell IS NOT NULL
        GROUP BY g, s, cell
    """


def own_rows(coded: str, groups: Ints, columns: Ints, ranges: Ints) -> str:
    """For each cube's place in a list, the rows that it is the first to hold. Column -1 pads a narrower cube."""
    cases = []
    for place, (group, *cube) in enumerate(zip(groups, columns, ranges, strict=True)):
        tests = [f"r{column} = {code}" for column, code in zip(*cube, strict=True) if column >= 0]
        cases.append(f"WHEN g = {group} AND {' AND '.join(tests)} THEN {place}")
    return f"""
        SELECT place, count(*) AS n
        FROM (
            SELECT CASE {" ".join(cases)} END AS place FROM {coded} WHERE g BETWEEN {min(groups)} AND {max(groups)}
        ) AS c
        WHERE place IS NOT NULL
        GROUP BY place
    """
