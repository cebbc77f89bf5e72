"""A file as people save it must give the clean file's table, or an error that names the remedy."""

import csv
import gzip
import io
import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddduck
from oddduck import File, OddduckError
from oddduck.connection.workspace import workspace
from oddduck.files import delimited
from oddduck.files.reading import load, read_file

NAMES = ["id", "day", "seen", "city", "zip", "views", "price", "change", "paid"]
TYPES = ["BIGINT", "DATE", "TIMESTAMP", "VARCHAR", "VARCHAR", "BIGINT", "DOUBLE", "DOUBLE", "BOOLEAN"]
ROWS = [
    (
        n,
        date(2024, 1, 1) + timedelta(days=9 * n),
        datetime(2024, 3, 1, 8) + timedelta(minutes=4001 * n),
        ["Zürich", 'New "York", NY', "Oslo", None][n % 4],
        ["01234", "90210"][n % 2],
        700 * n,
        round(345.67 * n, 2),
        None if n == 4 else n * 1.5 - 9.25,
        n % 3 == 0,
    )
    for n in range(1, 13)
]


def written(delimiter=",", missing="", number=str, moment=str, **style):
    def text(value):
        if value is None or isinstance(value, str | bool):
            return missing if value is None else value
        return moment(value) if isinstance(value, date) else number(value)

    target = io.StringIO()
    writer = csv.writer(target, delimiter=delimiter, **{"lineterminator": "\n"} | style)
    writer.writerows([NAMES, *([text(value) for value in row] for row in ROWS)])
    return target.getvalue()


def dated(day):
    return written(moment=lambda value: f"{value:{day}{' %H:%M' if isinstance(value, datetime) else ''}}")


def marked(thousands, decimal):
    return lambda value: f"{value:,}".translate({ord(","): thousands, ord("."): decimal})


CLEAN = written()
HEADER, BODY = CLEAN.split("\n", 1)
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": written(lineterminator="\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "tabs": written("\t"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "spaces": written("|").replace("|", "| "),
    "decimal commas": written(";", number=marked("", ",")),
    "thousands points": written(";", number=marked(".", ",")),
    "thousands spaces": written(";", number=marked("\xa0", ",")),
    "quoted thousands": written(number=marked(",", ".")),
    "currency": written(number=lambda value: f"${value}" if isinstance(value, float) else value),
    "units": written(number=lambda value: f"{value} kg" if isinstance(value, float) else value),
    "brackets": written(number=lambda value: f"({-value})" if value < 0 else value),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dots": dated("%d.%m.%Y"),
    "month names": dated("%b %d, %Y"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "trailing delimiter and space": CLEAN.replace("\n", ", \n"),
    "padded with NUL": CLEAN.replace("Oslo", "Oslo\0\0"),
    "sep line": "sep=;\n" + written(";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "blank rows": f"{HEADER}\n\n   \n{BODY},,,,,,,,\n\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "repeated header": f"{HEADER}\n{CLEAN}",
}
NOTED = {
    "'NA' marks a missing number, so it counts as missing in the text of ['city']": written(missing="NA"),
    "'#N/A' marks a missing number": written(missing="#N/A"),
    "The table starts at line 3": f"Sales report,,,,,,,,\n,,,,,,,,\n{CLEAN}",
    "The table starts at line 4": f'"Sales,\nby day"\nExported,2024-05-01\n{CLEAN}',
    "The table starts at line 2": f"Order,Order,Order,Place,Place,,,,\n{CLEAN}",
    "Line 2 holds units": f"{HEADER}\n,,,,,-,$,%,\n{BODY}",
    "The last row, 'Total', adds up": f'{CLEAN}Total,,,,,"54,600",,,\n',
    "Line 14, 'Source: the ledger' is no row": f"{CLEAN}Source: the ledger\n",
}


@pytest.fixture
def read(tmp_path, con):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with workspace(con) as space:
            table = read_file(space, File(tmp_path / name, **options))
            read.types, read.notes = space.types(table), space.notes
            return space.rows(f"FROM {table}")

    return read


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_clean_table(read, variant):
    assert read(SAME[variant]) == ROWS
    assert (list(read.types), list(read.types.values()), read.notes) == (NAMES, TYPES, [])


@pytest.mark.parametrize("note", NOTED)
def test_what_is_no_data_is_left_out_with_a_note(read, note):
    assert read(NOTED[note]) == ROWS
    assert list(read.types) == NAMES
    assert [each[: len(note)] for each in read.notes] == [note]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.CSV.gz", gzip.compress(CLEAN.encode())),
        ("t.json", "\ufeff" + json.dumps(RECORDS, default=str, indent=1)),
        ("t.json", json.dumps({"count": 12, "data": RECORDS}, default=str)),
        ("t.jsonl", "\n".join(json.dumps(each, default=str) for each in RECORDS)),
        ("t.json", json.dumps([each | {"change": each["change"] or "n/a"} for each in RECORDS], default=str)),
    ],
    ids=["gzip", "array", "wrapped", "lines", "mixed types"],
)
def test_other_formats_give_the_clean_table(read, name, content):
    assert read(content, name) == ROWS
    assert list(read.types.values()) == TYPES


def test_nested_json_becomes_columns(read):
    assert read('[{"a": {"b": 1, "c": {"d": "x"}}}, {"a": {"b": 2}}]', "t.json") == [(1, "x"), (2, None)]
    assert list(read.types) == ["a.b", "a.c.d"]


@pytest.mark.parametrize(
    ("content", "words", "options", "values"),
    [
        ('a,b\n"1,234",x\n5,y\n', "'1,234' of column 'a'.*--decimal", {"decimal": "."}, [1234, 5]),
        ("a;b\n1.234;x\n5;y\n", "'1.234' of column 'a'.*--decimal", {"decimal": ","}, [1234, 5]),
        ("a,b\n01/02/2024,1\n", "'01/02/2024'.*--dates", {"dates": "day-first"}, [date(2024, 2, 1)]),
        ("a,b\n01-02-24,1\n", "'01-02-24'.*--dates", {"dates": "month-first"}, [date(2024, 1, 2)]),
        ("a,b\n€ Zürich,1\n".encode("cp1252"), "not utf-8.*--encoding", {"encoding": "cp1252"}, ["€ Zürich"]),
        ("a\tb\nOslo\t1\n".encode("utf-16"), "not utf-8.*--encoding", {"encoding": "utf-16"}, ["Oslo"]),
        ("a,b\nOslo,1\n".encode("utf-16-le"), "not utf-8.*--encoding", {"encoding": "utf-16-le"}, ["Oslo"]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, words, options, values):
    with pytest.raises(OddduckError, match=words):
        read(content)
    assert [row[0] for row in read(content, **options)] == values


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("a;b\n1.234;x\n2.500;y\nsome;z\n", {"decimal": ","}, ["1234", "2500", "some"]),
        ("a;b\n1,234;1,5\n2,500;2,5\nsome;3\n", {}, ["1.2340", "2.5000", "some"]),
        ("a,b\n01/02/2024,1\n03/02/2024,2\nsoon,3\n", {"dates": "day-first"}, ["2024-02-01", "2024-02-03", "soon"]),
    ],
)
def test_a_doubt_stays_settled_in_a_column_that_stays_text(read, content, options, values):
    assert [row[0] for row in read(content, **options)] == values


def test_a_json_number_is_not_read_again_as_text(read):
    assert read('[{"a": 2.635}, {"a": "1,5"}, {"a": "2,5"}]', "t.json") == [(2.635,), (1.5,), (2.5,)]


@pytest.mark.parametrize(
    ("content", "lines"),
    [("Sales\n\na,b\n1,2\n,\n3,4\n\n", [4, 6]), ("a,b\n1,2\n3,4", [2, 3]), ('a,b\n"x\ny",2\nz,4\n', None)],
)
def test_a_rows_line_is_given_only_if_it_is_known(con, tmp_path, content, lines):
    (tmp_path / "t.csv").write_text(content)
    with workspace(con) as space:
        found = load(space, File(tmp_path / "t.csv")).lines
    assert lines == (None if found is None else found.tolist())


def test_json_dates_are_not_guessed(read):
    with pytest.raises(OddduckError, match="--dates"):
        read('[{"a": "01-02-2024"}, {"a": "03-04-2024"}]', "t.json")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* fewer than the header's 3 fields: '4,5'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 .* more than the header's 2 fields"),
        ("t\n\na,b,c\n1,2,3\n1,2,3\n4,5\n", "Line 6 "),
        ('a,b\n1,2\n3,4\n5,"open\n6,7\n', "Line 4 .* quote"),
        ('a\n1\n"open\n6', "Line 3 .* quote"),
        ("\n\n", "is empty"),
    ],
)
def test_a_broken_row_is_never_dropped(read, content, words):
    with pytest.raises(OddduckError, match=words):
        read(content)


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("price\n1,5\n2\n3,25\n", ["price"], [(1.5,), (2,), (3.25,)]),
        ("1,2.5\n3,4.5\n", ["column0", "column1"], [(1, 2.5), (3, 4.5)]),
        ("0,1\n3,4.5\n", ["0", "1"], [(3, 4.5)]),
        ("land,2019,2020\nNA,1,2\nEU,3,4\n", ["land", "2019", "2020"], [("NA", 1, 2), ("EU", 3, 4)]),
        (",a\n0,5\n1,6\n", ["column0", "a"], [(0, 5), (1, 6)]),
        ("a,A,_cell\n1,2,3\n", ["a", "A_1", "_cell"], [(1, 2, 3)]),
        ("a,b\nAnn,NA\nBo,2\nTotal,7\n", ["a", "b"], [("Ann", None), ("Bo", 2), ("Total", 7)]),
        ("a,b,c,d\n1.2.10,12A,0x1f,1_000\n", ["a", "b", "c", "d"], [("1.2.10", "12A", "0x1f", "1_000")]),
        ("a,b\n12345678901234567890123,1e-300\n", ["a", "b"], [(12345678901234567890123, 1e-300)]),
        ("a,b\n1.234,x\n2.345,y\n", ["a", "b"], [(1.234, "x"), (2.345, "y")]),
        ("a,b\n", ["a", "b"], []),
        ("land,2023,2022\nEU,3,4\n", ["land", "2023", "2022"], [("EU", 3, 4)]),
        ("land,25%,75%\nEU,3,4\n", ["land", "25%", "75%"], [("EU", 3, 4)]),
        ("land,2023\nEU,3\n", ["land", "2023"], [("EU", 3)]),
        ("region,2024-01\nEU,3\n", ["region", "2024-01"], [("EU", 3)]),
        ("region,31/01/2024\nEU,3\n", ["region", "31/01/2024"], [("EU", 3)]),
        ("# of units,price\n1,2\n3,4\n", ["# of units", "price"], [(1, 2), (3, 4)]),
        ("# made by hand, twice\na,b\n1,2\n", ["a", "b"], [(1, 2)]),
        ("Ann,1990\nBo,1985\n", ["column0", "column1"], [("Ann", 1990), ("Bo", 1985)]),
        ("2024-01-31,1\n2024-02-01,2\n", ["column0", "column1"], [(date(2024, 1, 31), 1), (date(2024, 2, 1), 2)]),
    ],
)
def test_look_alikes_are_left_alone(read, content, names, rows):
    assert read(content) == rows
    assert list(read.types) == names


@pytest.mark.parametrize(
    ("name", "texts", "values"),
    [
        ("a", ["+4915", "+4917"], None),
        ("a", ["+49 151 234", "+49 171 999"], None),
        ("a", ["987", "1,002"], [987, 1002]),
        ("a", ["+1200", "-3"], [1200, -3]),
        ("a", ["11E2", "1200"], None),
        ("a", ["1e5", "2.5"], [1e5, 2.5]),
        ("app_version", ["1.10", "2.25"], None),
        ("a", ["$23.50", "¥23.50", "$1.00"], None),
        ("a", ["$23.50", "12%"], None),
        ("a", ["0.1234567890123456789012", "12"], [Decimal("0.1234567890123456789012"), 12]),
        ("a", ["$1 234.12345678901234567", "$5"], [Decimal("1234.12345678901234567"), 5]),
        ("a", ["9007199254740993", "0.5"], [9007199254740993, 0.5]),
        ("a", ["1" * 50, "2"], None),
        ("a", ["1.000000000000000056e-01", "0.30000000000000004"], [0.1, 0.1 + 0.2]),
        ("a", ["NA", "DE", "FR"], None),
        ("a", ["700000", "650000", "7 million"], None),
        ("a", ["10.25", "3.00", "60.50 CR"], None),
        ("a", ["0.51", "0.2", "58%"], None),
        ("a", ["407 Broadway", "12 Broadway"], None),
        ("a", ["Spain", "Spain ", "Peru"], None),
        ("a", ["2024-01-01 10:00:00", "2024-01-02 10:00:00", "2024-01-03 10:00:00+02:00"], None),
        ("a", ["25:00:00", "-2:00:30"], [timedelta(hours=25), -timedelta(hours=2, seconds=30)]),
    ],
)
def test_a_reading_keeps_all_that_a_value_says(read, name, texts, values):
    found = read(f"{name}|n\n" + "".join(f"{text}|{place or 'NA'}\n" for place, text in enumerate(texts)))
    assert [row[0] for row in found] == (values or texts)


def test_nanoseconds_and_long_json_numbers_are_kept(read):
    read("a,b\n2024-01-01 10:00:00.123456789,1\n")
    assert read.types["a"] == "TIMESTAMP_NS"
    long = "0.1234567890123456789012"
    records = f'[{{"a": {long}, "b": "\\" {long}", "c": 123456789012345678901234, "d": 1.000000000000000056e-01}}]'
    assert read(records, "t.json") == [(Decimal(long), f'" {long}', 123456789012345678901234, 0.1)]


def test_two_digit_years_do_not_run_far_ahead_and_are_noted(read):
    far = date.today().year + 28
    assert read(f"a,b\n17/03/{far % 100},1\n17/03/05,2\n") == [(date(far - 100, 3, 17), 1), (date(2005, 3, 17), 2)]
    assert "two-digit years" in read.notes[0]


@pytest.mark.parametrize("place", [0, 300])
def test_a_cell_may_be_huge(read, place):
    cells = ["a"] * place + ["a,\n" * 1_000_000 + "z"] + ["b"] * 5
    assert read("n,text\n" + "".join(f'{n},"{cell}"\n' for n, cell in enumerate(cells))) == list(enumerate(cells))


def test_lines_within_a_cell_never_become_rows(read, monkeypatch):
    monkeypatch.setattr(delimited, "_LONGEST_LINE", 100_000)  # so that the file takes many buffers
    rows = [(n, "ab,\n" * (n % 500) + "z") for n in range(3000)]
    assert read("n,text\n" + "".join(f'{n},"{cell}"\n' for n, cell in rows)) == rows


def test_the_object_around_json_records_may_be_huge(read):
    records = [{"n": n, "text": "x" * 10_000} for n in range(4700)]
    assert [row[0] for row in read(json.dumps({"data": records}), "t.json")] == list(range(4700))


def test_a_slip_far_down_stays_as_it_is_written(read):
    assert read("a,b\n" + "1,2\n" * 30_000 + "1.5,#DIV/0!\n")[-2:] == [(1, "2"), (1.5, "#DIV/0!")]
    assert read.notes == ["Column 'b' stays text, as 1 of its values cannot be read, such as '#DIV/0!'."]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a,b\n1 kg,1\n300 g,2\n", "mixes units"),
        ("a,b\n1.1,1\n1.10,2\n", "both '1.1' and '1.10'"),
        ("date,b\n45292,1\n", "serial dates"),
        ('a,b,c\n1,"x,2\n3,y,4\n5,y,6\n7,z",8\n9,y,1\n', "takes 3 more lines into its cell"),
    ],
)
def test_doubtful_numbers_get_a_note(read, content, note):
    read(content)
    assert note in read.notes[0]


def test_options_overrule_what_is_inferred(read):
    assert read("x\n1 2\n-9 NA\n3 EU\n-9 -9\n", skip=1, header=True, delimiter=" ", null="-9") == [
        (None, "NA"),
        (3, "EU"),
        (None, None),
    ]


@settings(max_examples=15)
@given(
    texts=st.lists(st.text("ab ,;|\t\"'\n\\#", max_size=6).map("w{}w".format), min_size=2, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
)
def test_any_text_survives(read, texts, delimiter):
    rows = [(text, place + 0.5, "z") for place, text in enumerate(texts)]
    target = io.StringIO()
    csv.writer(target, delimiter=delimiter).writerows([("a", "b", "c"), *rows])
    assert read(target.getvalue()) == rows


def test_a_glob_joins_files_by_column_name(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2.5\n")
    (tmp_path / "2.csv").write_text("b;a\n4.5;3\n")
    assert oddduck.outliers(tmp_path / "*.csv").project("a, b").fetchall() == [(1, 2.5), (3, 4.5)]


def test_a_database_with_several_tables_needs_one_named(tmp_path):
    path = tmp_path / "shop.db"
    with duckdb.connect(path) as con:
        con.execute("CREATE TABLE orders AS SELECT 1.5 AS a; CREATE VIEW recent AS FROM orders")
    with pytest.raises(OddduckError, match=r"\['orders', 'recent'\].*--table"):
        oddduck.outliers(path)
    with pytest.raises(OddduckError, match="Did you mean 'orders'"):
        oddduck.outliers(File(path, table="order"))
    assert len(oddduck.outliers(File(path, table="Recent"))) == 1


def test_python_callers_get_notes_as_warnings_at_their_own_line(tmp_path):
    (tmp_path / "t.csv").write_text(NOTED["Line 2 holds units"], "utf-8")
    with pytest.warns(oddduck.ReadingWarning, match="units") as caught:
        oddduck.outlier_profile(tmp_path / "t.csv")
    assert caught[0].filename == __file__
