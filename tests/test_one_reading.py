"""The same text gives the same findings from CSV, a workbook, Parquet and SQL."""

import csv
import itertools
import re
import warnings
from datetime import date, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import rows
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import oddduck
from oddduck.udfs.columns.column import Column, Field
from oddduck.udfs.profile.dates import DateNotation
from oddduck.udfs.profile.notations import NOTATIONS
from oddduck.udfs.profile.numbers import Notation
from oddduck.udfs.sqlgen.dialects import translated

ROWS = 200
AMOUNTS = {
    "plain": "{:.2f}".format,
    "whole": "{:.0f}".format,
    "thousands": "{:,.2f}".format,
    "comma": lambda amount: f"{amount:.2f}".replace(".", ","),
    "currency": "${:,.2f}".format,
    "unit": "{:.1f} kg".format,
    "percent": "{:.1f}%".format,
}
DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y"]
FAULTS = [
    *(("amount", text) for text in ("twelve", "7 million", "60.50 CR", "300 g", "#DIV/0!", "1.2.3", "9999999")),
    *(("day", text) for text in ("2022-02-30", "soon", "2022-03-01 10:00:00+02:00")),
    *(("country", text) for text in ("Spain ", "SPAIN")),
    ("opens", "25:61"),
]


def table_of(amounts, days):
    random = np.random.default_rng(0)
    return {
        "amount": [AMOUNTS[amounts](each) for each in random.normal(1000, 100, ROWS)],
        "day": [f"{date(2022, 1, 1) + timedelta(int(each)):{days}}" for each in random.integers(0, 365, ROWS)],
        "country": random.choice(["Spain", "France", "Peru"], ROWS).tolist(),
        "opens": [f"{each // 60:02}:{each % 60:02}" for each in random.integers(420, 600, ROWS)],
    }


def saved(folder, columns):
    lines = [list(columns), *zip(*columns.values(), strict=True)]
    with (folder / "t.csv").open("w", newline="") as target:
        csv.writer(target).writerows(lines)
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(folder / "t.xlsx")
    pq.write_table(pa.table(columns), folder / "t.parquet")
    return [folder / f"t.{suffix}" for suffix in ("csv", "xlsx", "parquet")]


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@example(amounts="plain", days=DAYS[0], faults=[("day", "2022-02-30"), ("amount", "twelve"), ("country", "Spain ")])
@example(amounts="unit", days=DAYS[2], faults=[("amount", "300 g")])
@given(
    amounts=st.sampled_from(list(AMOUNTS)),
    days=st.sampled_from(DAYS),
    faults=st.lists(st.sampled_from(FAULTS), min_size=1, max_size=3, unique_by=lambda fault: fault[0]),
)
def test_every_source_gives_the_same_cells(con, tmp_path, amounts, days, faults):
    columns = table_of(amounts, days)
    for row, (name, text) in enumerate(faults, 50):
        columns[name][row] = text
    wanted = "outlier_row, outlier_column, outlier_finding"
    con.register("t", pa.table(columns))
    expected = sorted(rows(con, f"SELECT {wanted} FROM outlier_cells('t')"))
    assert {(row, name) for row, (name, _) in enumerate(faults, 51)} <= {cell[:2] for cell in expected}
    for path in saved(tmp_path, columns):
        with warnings.catch_warnings(action="ignore", category=oddduck.ReadingWarning):
            assert sorted(oddduck.outlier_cells(path, connection=con).project(wanted).fetchall()) == expected, path


@pytest.mark.filterwarnings("ignore::oddduck.ReadingWarning")
@pytest.mark.parametrize(("amounts", "days"), [("plain", DAYS[0]), ("comma", DAYS[1])])
@pytest.mark.parametrize("history", ["clean", "faulty"])
def test_a_model_judges_files_with_and_without_faulty_cells(con, tmp_path, amounts, days, history):
    columns = table_of(amounts, days)
    columns["amount"][9] = AMOUNTS[amounts](1e6)
    pd.DataFrame(columns).to_csv(tmp_path / "clean.csv", index=False)
    columns["amount"][4], columns["day"][5], columns["opens"][6] = "twelve", "2022-02-30", "25:61"
    pd.DataFrame(columns).to_csv(tmp_path / "faulty.csv", index=False)
    model = oddduck.fit_outliers(tmp_path / f"{history}.csv", connection=con).to_arrow_table()
    for name, expected in [("clean", [9]), ("faulty", [4, 5, 6, 9])]:
        scored = oddduck.score_outliers(tmp_path / f"{name}.csv", model, connection=con).df()
        assert np.flatnonzero(scored.is_outlier).tolist() == expected
    assert scored.outlier_reason[4].startswith("amount is 'twelve', which is not a number")
    con.register("faulty", pa.table(table_of("plain", DAYS[0]) | {"amount": ["twelve"] + ["1000"] * (ROWS - 1)}))
    findings = oddduck.outlier_findings("faulty", model=model, connection=con).filter("finding = 'format: amount'")
    assert rows(con, f"SELECT count(*) FROM faulty WHERE {findings.project('rule').fetchall()[0][0]}") == [(1,)]


@pytest.mark.parametrize(
    "notation",
    [
        *(NOTATIONS[name] for name in ("POINT", "COMMA")),
        *(Notation(*each) for each in [(), (".", ",", "$"), (",", ".", "kg"), (".", ",", "%"), (".", "", "+", True)]),
    ],
    ids=lambda notation: notation.name,
)
@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(pieces=st.lists(st.lists(st.sampled_from([*"17.,-+() $%e", "000", "kg", "inf"]), max_size=5), min_size=60))
def test_python_arrow_and_sql_read_alike(con, notation, pieces):
    texts = [text for each in pieces for text in ("".join(each), "1" + "".join(each))]
    con.register("t", pa.table({"x": texts}))
    expected = np.array(rows(con, f"SELECT {notation.sql('x')} FROM t"), float).ravel()
    np.testing.assert_array_equal(notation.read(Column(Field("x", "VARCHAR"), pa.array(texts))), expected)
    np.testing.assert_array_equal(np.array(list(map(notation.digits, texts)), float), expected)
    assert NOTATIONS[notation.name] == notation


def dates_in(notation):
    """Real and impossible ones."""
    if notation.sql_type != "TIMESTAMP":
        return ["10:00", "23:59:59.5", "25:00:00", "-2:00:00", "25:61", "soon"]
    texts = []
    for year, month, day in itertools.product(("1900", "2000", "2023", "2024", "1955"), (2, 4, 12), (1, 29, 30, 31)):
        name = date(2000, month, 1).strftime("%B")
        parts = {
            "Y": year,
            "y": year[2:],
            "m": f"{month:02}",
            "d": f"{day:02}",
            "b": name[:3],
            "B": name,
            "z": "",
            "p": "",
        }
        texts.append(re.sub(r"%(\w)", lambda part, parts=parts: parts[part[1]], notation.value))
    clocks = ["", " 10:00", " 25:00", " 10:61:00", " 1:02 PM", " 13:00 PM", "T10:00:00+01:00", " 10:00:00Z"]
    return [text + clock for text in [*texts, texts[0].replace("Feb", "Fub")] for clock in clocks]


def test_postgres_reads_text_as_duckdb_does_and_never_raises(con, postgres_url):
    cases = [(each, dates_in(each)) for each in DateNotation]
    numbers = ["1,5", "-1.200,5 kg", "($1,200.50)", "12 %", "+3", "7 million", "1e3", "\uff11", "4-"]
    cases += [
        (Notation(*each), numbers)
        for each in [(), (".", ",", "$"), (",", ".", "kg"), (".", ",", "%"), (".", "", "", True)]
    ]
    with psycopg.connect(postgres_url) as postgres:
        for notation, texts in cases:
            con.register("t", pa.table({"x": texts}))
            expected = rows(con, f"SELECT {notation.sql('x')} FROM t")
            sql = translated(notation.sql("x"), "postgres").replace("%", "%%")
            found = postgres.execute(f"SELECT {sql} FROM unnest(%s::text[]) AS t(x)", [texts]).fetchall()
            assert dict(zip(texts, found, strict=True)) == dict(zip(texts, expected, strict=True)), notation
            assert (None,) in found and len(set(found)) > 1


@pytest.mark.parametrize(
    ("name", "texts", "values"),
    [
        ("POINT", ["$1,200.50", "(3)", "12%", "4 €-", "1 200", "+1e+2", "soon"], [1200.5, -3, 12, -4, 1200, 100, None]),
        ("COMMA", ["1.200,5", "7,5 %", "\u22122"], [1200.5, 7.5, -2]),
        ("DAY_FIRST", ["02/01/1970 00:01", "02/01/70"], [86460, None]),
        ("FULL_MONTH_FIRST", ["January 2, 1970"], [86400]),
    ],
)
def test_the_notations_of_older_models_read_what_they_did(name, texts, values):
    found = NOTATIONS[name].read(Column(Field("x", "VARCHAR"), pa.array(texts)))
    np.testing.assert_array_equal(found, np.array(values, float))


@pytest.mark.parametrize(
    ("frame", "odd", "value"),
    [
        (pd.DataFrame, pd.cut([1, 2, 9], [0, 5, 10]), "(0, 5]"),
        (pd.DataFrame, pd.period_range("2024-01", periods=3, freq="M"), pd.Timestamp("2024-01-01")),
        (pd.DataFrame, pd.interval_range(0, 3), "(0, 1]"),
        (pd.DataFrame, pd.arrays.SparseArray([1.5, 0, 0]), 1.5),
        (pd.DataFrame, np.array([1j, 2, 3]), "1j"),
        (pd.DataFrame, np.array([1, 2, 3], ">i8"), 1),
        (pl.DataFrame, pl.Series([2**100, 2, None], dtype=pl.Int128), 2**100),
        (pl.DataFrame, pl.Series([2**127 - 1, 2, None], dtype=pl.Int128), str(2**127 - 1)),
        (pl.DataFrame, pl.Series([range(2)] * 3, dtype=pl.Object), "range(0, 2)"),
        (pa.table, pa.array(np.ones(3, "float16")), 1),
    ],
)
def test_a_column_of_a_type_that_duckdb_lacks_does_not_refuse_its_frame(con, frame, odd, value):
    judged = oddduck.outliers(frame({"x": [1.0, 2.0, 4.0], "odd": odd}), connection=con, exclude=["odd"])
    assert judged.project("x, odd").fetchall()[0] == (1, value)


@pytest.mark.parametrize("name", ["customer_id", "ticket_number", "zip"])
def test_whole_numbers_that_name_things_are_judged_alike_from_every_source(con, tmp_path, name):
    numbers = [20_000 + 7 * (row if name == "ticket_number" else row * row % 37) for row in range(ROWS)]
    numbers[9::10] = range(2100, 2120)
    columns = {"amount": table_of("plain", DAYS[0])["amount"], name: list(map(str, numbers))}
    con.register("t", pa.table(columns))
    wanted = "outlier_row, outlier_finding, outlier_severity, outlier_suggestion"
    expected = rows(con, f"SELECT {wanted} FROM outlier_cells('t')")
    if name == "zip":
        assert expected[0] == (10, "damage: zip has lost its leading zeros", "error", "02100")
    role = f"column_name = '{name}'"
    for path in saved(tmp_path, columns):
        assert oddduck.outlier_cells(path, connection=con).project(wanted).fetchall() == expected, path
        found = oddduck.outlier_profile(path, connection=con).filter(role).project("role").fetchall()
        assert found == rows(con, f"SELECT role FROM outlier_profile('t') WHERE {role}")
