import base64
import html
import os
import re
import shlex
import shutil
import subprocess
import warnings
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from helpers import require, rows

import oddduck
from oddduck import OddduckError
from oddduck.cli import main
from oddduck.reporting import page as report_page
from oddduck.udfs.detector.evidence.ranges import Range

MARKUP = "</title></pre><script>document.title='ran'</script><img src=x>&amp;{{7*7}}$^$\""
LONG = "temperature_of_the_cooling_water_at_the_inlet_of_the_second_stage"
ORDERS = f"""SELECT if(i = 900, 17, i) + 1000 AS order_id,
    CASE WHEN i % 1000 = 3 THEN 'Berlin ' WHEN i = 77 THEN 'Berlni'
        ELSE ['Berlin', 'Paris', 'Madrid'][1 + (hash(i, 9) % 3)::INTEGER] END AS city,
    TIMESTAMP '2024-01-01' + to_minutes((hash(i, 3) % 500000)::INTEGER) AS placed,
    placed + to_hours(if(i % 700 = 5, -30 - i // 100, 2 + hash(i, 4) % 70)::INTEGER) AS shipped,
    1 + i % 9 AS units, 10 + hash(i) % 40 AS price,
    (units * price + if(i % 1000 = 1, 3 + i // 1000, 0))::DOUBLE AS total,
    if(i % 40 = 9, -999, 15 + hash(i, 7) % 100 / 10)::DOUBLE AS {LONG},
    if(i = 50, 'n/a', 'u' || i || '@example.org') AS email
    FROM range(3000) AS r(i)"""
READINGS = """SELECT TIMESTAMP '2024-01-01' + to_hours(i::INTEGER) AS taken,
    round(if(i IN (498, 1218), 70, 50 + 20 * sin(i * pi() / 12) + hash(i) % 100 / 50), 2) AS load
    FROM range(1500) AS r(i)"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self._builder = TreeBuilder()
        self.feed(path.read_text("utf-8"))
        self.root = self._builder.close()
        self.text = text_of(self.root.find("body"))
        self.cards = self.root.findall(".//article")

    def handle_starttag(self, tag, attributes):
        self._builder.start(tag, dict(attributes))
        if tag in ("meta", "link"):
            self._builder.end(tag)

    def handle_endtag(self, tag):
        self._builder.end(tag)

    def handle_data(self, data):
        self._builder.data(data)

    def card(self, words):
        [found] = [card for card in self.cards if words in text_of(card.find(".//h3"))]
        return found


def text_of(element):
    return " ".join("".join(element.itertext()).split())


def having(element, look):
    return [each for each in element.iter() if look in each.get("class", "").split()]


def listed(card):
    """Each row's cells by their headings."""
    headings = [text_of(each) for each in card.find(".//thead/tr")]
    return [dict(zip(headings, map(text_of, row), strict=True)) for row in card.findall(".//tbody/tr")]


def drawn(panel, look):
    """The marks, or the points of a path, in the units that a reader would take from the ticks."""
    if look == "mark":
        places = np.array(
            [[each.get(name).rstrip("%") for name in ("cx", "cy")] for each in having(panel, look)], float
        )
        places = places[np.argsort(places[:, 0])]
    else:
        places = np.array(re.findall(r"(-?[\d.]+) (-?[\d.]+)", having(panel, look)[0].get("d")), float)
    axes = []
    for along, ticks, attribute in zip(places.T, ("tick", "level"), "xy", strict=True):
        marks = [(each.get(attribute).rstrip("%"), each.text) for each in having(panel, ticks)]
        is_numeric = marks and all(re.fullmatch(r"[-\d.]+", text) for _, text in marks)
        axes.append(np.polyval(np.polyfit(*np.array(marks, float).T, 1), along) if is_numeric else None)
    return axes


def counts(card):
    return [(text_of(line[0]), text_of(line[2])) for each in having(card, "counts") for line in each]


def query_of(card):
    return having(card, "query")[0][0].text


def page_of(con, tmp_path, query, **parameters):
    con.execute(f"CREATE OR REPLACE TABLE t AS {query}")
    return Page(oddduck.report("t", tmp_path / "r.html", connection=con, **parameters))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "shop.duckdb"
    with oddduck.connect(path) as con:
        con.execute(f"CREATE TABLE orders AS {ORDERS}; CREATE TABLE readings AS {READINGS}")
        con.execute("CREATE TABLE bare (x INTEGER); CREATE TABLE clean AS SELECT range / 7 AS x FROM range(50)")
    return path


@pytest.fixture(scope="module")
def path(shop):
    return oddduck.report(shop, shop.with_name("r.html"), title=MARKUP)


@pytest.fixture(scope="module")
def page(path):
    return Page(path)


def test_every_finding_of_every_table_has_its_summary_and_its_rows(shop, page):
    with oddduck.connect(shop, read_only=True) as con:
        for table, section in zip(("orders", "readings"), page.root.findall(".//section"), strict=False):
            findings = rows(con, f"SELECT finding, severity, summary FROM outlier_findings('{table}')")
            cards = section.findall("article")
            assert [text_of(card.find(".//h3")) for card in cards] == [summary for *_, summary in findings] != []
            for (key, severity, _), card in zip(findings, cards, strict=True):
                cells = con.execute(
                    f"SELECT outlier_row FROM outlier_cells('{table}') "
                    "WHERE (outlier_finding, outlier_severity) = (?, ?)",
                    [key, severity],
                )
                places = {place for (place,) in cells.fetchall()}
                shown = [int(row["Row"].replace(",", "")) for row in listed(card)]
                assert set(shown) <= places and len(shown) == min(len(places), 50)
                assert having(card, "example") and f"{severity}" in text_of(having(card, "fault")[0])
                assert text_of(having(card, "fault")[0]).endswith(f"in {table}↑ Top")
                selected = con.sql(query_of(card)).project("#1").fetchall()
                firsts = rows(con, f"SELECT #1 FROM {table}")
                assert sorted(selected) == sorted(firsts[place - 1] for place in places)
    assert "Nothing to judge: it has no rows." in page.text
    assert "None of 50 rows is odd enough to flag." in page.text


def test_a_broken_formula_stands_clear_of_the_other_rows(page):
    card = page.card("does not hold")
    wrong = sorted(
        (int(row["Suggested"]), int(row["total"]), int(row["price"]), int(row["units"])) for row in listed(card)
    )
    assert [suggested for suggested, *_ in wrong] == [price * units for *_, price, units in wrong]
    predicted, actual = drawn(card, "mark")
    assert np.c_[predicted, actual] == pytest.approx(np.array(wrong)[:, :2], abs=0.3)
    assert np.subtract(*drawn(card, "dots")) == pytest.approx(0, abs=0.3)
    assert float(having(card, "tick")[-1].text) - float(having(card, "tick")[0].text) < 150  # of 440


def test_a_gross_error_is_drawn_as_actual_against_predicted(con, tmp_path):
    query = "SELECT hash(i) % 100 AS a, hash(i, 1) % 100 AS b, a + b + if(i = 7, 60, 0) AS c FROM range(900) r(i)"
    [card] = page_of(con, tmp_path, query).cards
    [(a, b, c)] = rows(con, "FROM t LIMIT 1 OFFSET 7")
    assert np.ravel(drawn(card, "mark")) == pytest.approx([a + b, c], abs=1)
    assert np.subtract(*drawn(card, "dots")) == pytest.approx(0, abs=1)


def test_a_formula_is_drawn_among_the_rows_that_its_sentence_goes_by(con, tmp_path):
    query = """SELECT i % 2 AS shop, 20 + hash(i) % 80 AS units,
        units * if(i = 6, 3, 2 + i % 2) + hash(i, 1) % 100 / 100 AS total FROM range(2000) r(i)"""
    card = page_of(con, tmp_path, query, per=["shop"]).cards[0]
    assert 'shop" = 0' in text_of(card)
    assert np.subtract(*drawn(card, "dots")) == pytest.approx(0, abs=1.5)


def test_a_note_does_not_quote_a_stray_line(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z\n" + "".join(f"{n % 7},{n % 9},1\n" for n in range(99)) + "hush\n")
    with pytest.warns(oddduck.ReadingWarning, match="hush"):
        text = Page(oddduck.report(tmp_path / "a.csv", tmp_path / "r.html")).text
    assert "Line 101 is no row of the table" in text and "hush" not in text


def test_spellings_are_counted(con, page):
    [(usual,)] = rows(con, f"SELECT count(*) FROM ({ORDERS}) WHERE city = 'Berlin'")
    card = page.card("a slip")
    assert sorted(counts(card)) == [("Berlin", f"{usual:,}"), ("Berlin␣", "3"), ("Berlni", "1")]
    assert {row["Suggested"] for row in listed(card)} == {"Berlin"}


def test_a_misspelt_word_is_counted_against_that_word(con, tmp_path):
    query = """SELECT if(i = 7, 'managre', 'manager') || ' of ' || ['north', 'south', 'upper', 'lower'][1 + i % 4]
        || ' depot ' || i // 8 AS title, i % 7 AS x FROM range(2000) r(i)"""
    card = page_of(con, tmp_path, query).card("a slip")
    assert counts(card) == [("labels with the word 'manager'", "1,000"), ("managre of lower depot 0", "1")]


def test_a_formula_is_drawn_when_one_of_its_terms_is_to_blame(con, tmp_path):
    query = """SELECT a + if(i = 7, 800, 0) AS a, b, a + b AS total
        FROM (SELECT i, (hash(i) % 100)::INTEGER AS a, (hash(i, 1) % 100)::INTEGER AS b FROM range(900) r(i))"""
    [card] = page_of(con, tmp_path, query).cards
    [row] = listed(card)
    assert int(row["a"]) - int(row["Suggested"]) == 800
    assert drawn(card, "mark")[0] == pytest.approx([int(row["a"])], abs=1)
    assert drawn(card, "reference")[0] == pytest.approx([int(row["Suggested"])], abs=1)


def test_a_reversed_pair_of_times_is_drawn_by_its_difference(page):
    card = page.card("is before placed")
    assert list(drawn(card, "mark")[0] * (24 if "in days" in text_of(card) else 1)) == pytest.approx(
        [-58, -51, -44, -37, -30], abs=0.3
    )
    assert {row["Comes to"] for row in listed(card)} >= {"30 hours before", "44 hours before"}


def test_a_series_shows_the_reading_and_the_band_of_its_sentence(page):
    card = page.card("is far above")
    low = float(re.search(r"; ([\d.]+) to", text_of(having(card, "example")[0]))[1])
    assert drawn(card, "mark")[1] == pytest.approx([70], abs=0.2)
    assert drawn(card, "band")[1] == pytest.approx([low], abs=0.2)


def test_a_series_keeps_the_readings_of_other_findings_and_is_broken_at_a_hole(con, tmp_path):
    query = f"""SELECT taken, if(taken = '2024-01-22 06:00', 20, load) AS load FROM ({READINGS})
        WHERE taken NOT BETWEEN '2024-01-23' AND '2024-01-24'"""
    page = page_of(con, tmp_path, query)
    assert page.card("far below") is not None
    card = page.card("far above")
    assert drawn(card, "line")[1].min() == pytest.approx(20, abs=0.2)
    assert having(card, "line")[0].get("d").count("M") == 2


def test_a_negative_amount_is_drawn_by_itself_and_equal_rows_are_stacked(con, tmp_path):
    query = """SELECT if(i % 400 = 7, -6.1, 1 + hash(i) % 400 / 10) AS price,
        if(i % 400 = 7, -26.5, hash(i, 1) % 300 / 10) AS shipping FROM range(2000) r(i)"""
    card = page_of(con, tmp_path, query).cards[0]
    value = {"price": -6.1, "shipping": -26.5}[text_of(having(card, "under")[0])]
    assert drawn(card, "mark")[0] == pytest.approx([value] * 5, abs=0.2)
    assert len({each.get("cy") for each in having(card, "mark")}) == 5


def test_a_slip_in_a_long_label_is_shown_where_it_is(con, tmp_path):
    label = "the committee for the regulation of all inland waterways and {} of the northern provinces"
    query = f"""SELECT if(i = 7, '{label.format("harbuors")}', ['{label.format("harbours")}', 'others'][1 + i % 2])
        AS body, hash(i) % 99 AS x FROM range(2000) r(i)"""
    [card] = page_of(con, tmp_path, query).cards
    for part in (having(card, "example")[0], having(card, "counts")[0], card.find(".//tbody")):
        assert "harbuors" in text_of(part) and "harbours" in text_of(part)


def test_a_rule_too_long_to_print_gives_way_to_a_query_that_finds_the_same_rows(con, tmp_path):
    name = "x" * 4100
    page = page_of(con, tmp_path, f"SELECT i, if(i = 7, 9000, hash(i) % 99) AS {name} FROM range(900) r(i)")
    assert name not in query_of(page.cards[0]).partition("WHERE")[0]
    assert [row[0] for row in rows(con, query_of(page.cards[0]))] == [7]


def test_the_keys_of_a_card_accept_its_rows_when_pasted(shop, page):
    with oddduck.connect(shop, read_only=True) as con:
        before = rows(con, "SELECT summary FROM outlier_findings('orders')")
        for card in (page.card("a slip"), page.card("does not hold")):
            pasted = having(card, "accept")[0][0].text
            after = rows(con, f"SELECT summary FROM outlier_findings('orders', {pasted})")
            assert set(before) - set(after) == {(text_of(card.find(".//h3")),)}
    assert "= ''Berlni''" in text_of(page.card("a slip")) and ", off by up to " in pasted
    options = shlex.split(having(page.card("a slip"), "accept")[1][0].text)
    scans = [CliRunner().invoke(main, ["scan", str(shop), "--table", "orders", *each]) for each in ([], options)]
    assert [(each.exit_code, "Berlni" in each.stdout) for each in scans] == [(0, True), (0, False)]


def test_a_time_with_too_many_minutes_is_drawn_by_its_minutes(con, tmp_path):
    query = "SELECT if(i = 7, 193, hash(i) % 24 * 100 + hash(i, 1) % 60)::INTEGER AS start_time FROM range(3000) r(i)"
    [card] = page_of(con, tmp_path, query).cards
    assert "start_time is 193, but a time cannot have 93 minutes" in text_of(card)
    assert drawn(card, "mark")[0] == pytest.approx([93], abs=0.3)


def test_tables_come_worst_first_and_errors_before_warnings(page):
    assert [text_of(each[0]) for each in having(page.root, "tables")[0].iter("a")] == [
        "orders",
        "readings",
        "clean",
        "bare",
    ]
    grades = [card.get("class").split()[1] for card in page.root.find(".//section").findall("article")]
    assert grades == sorted(grades) and set(grades) == {"error", "warning"}


def test_notes_are_folded_away(con, tmp_path):
    query = """SELECT if(i % 200 = 7, '-', ['tin', 'iron', 'gold'][1 + i % 3]) AS metal, hash(i) % 99 AS x
        FROM range(2000) r(i)"""
    page = page_of(con, tmp_path, query)
    [(note,)] = rows(con, "SELECT summary FROM outlier_findings('t', min_severity => 'note') WHERE row_count > 0")
    [folded] = [each for each in page.root.iter("details") if note in text_of(each)]
    assert not page.cards and "open" not in folded.attrib
    assert page_of(con, tmp_path, query, min_severity="note").card(note) is not None


def test_a_row_has_the_number_that_its_sheet_gives_it(tmp_path):
    book = openpyxl.Workbook()
    for line in [
        ["Orders"],
        [],
        ["May"],
        [],
        ["units", "price"],
        *([n % 7, 9000 if n == 500 else 40 + n % 20] for n in range(600)),
    ]:
        book.active.append(line)
    book.save(tmp_path / "a.xlsx")
    with warnings.catch_warnings(action="ignore", category=oddduck.ReadingWarning):
        [card] = Page(oddduck.report(tmp_path / "a.xlsx", tmp_path / "r.html")).cards
    assert book.active["B506"].value == 9000
    assert listed(card)[0]["Row"] == "506" and "Row 506" in text_of(having(card, "callout")[0])


def test_a_finding_between_tables_has_its_sentence_examples_and_sql(tmp_path):
    with oddduck.connect(tmp_path / "d.duckdb") as con:
        con.execute("""CREATE TABLE customers AS SELECT range + 100 AS customer_id, hash(range) % 99 AS age
                FROM range(200);
            CREATE TABLE orders AS SELECT range AS order_id,
                if(range = 7, 345, 100 + hash(range) % 200)::BIGINT AS customer_id, hash(range, 1) % 99 AS price
                FROM range(2000)""")
    card = Page(oddduck.report(tmp_path / "d.duckdb", tmp_path / "r.html")).card("has no match")
    assert text_of(having(card, "example")[0]) == "For example 345"
    with oddduck.connect(tmp_path / "d.duckdb") as con:
        assert [row[:2] for row in rows(con, query_of(card))] == [(7, 345)]


def test_a_value_is_drawn_among_the_peers_of_its_sentence(con, tmp_path):
    query = """SELECT ['tin', 'iron', 'gold'][1 + i % 3] AS metal,
        if(i = 30, 205, 100 + 100 * (i % 3) + hash(i) % 100 / 10) AS mass FROM range(3000) r(i)"""
    [card] = page_of(con, tmp_path, query).cards
    assert "rows with metal = 'tin'" in text_of(card)
    assert drawn(card, "mark")[0] == pytest.approx([205], abs=0.2)
    assert drawn(card, "bars")[0].max() < 110


def test_repeats_stand_together(con, tmp_path, page):
    assert sorted((row["Row"], row["order_id"]) for row in listed(page.card("order_id"))) == [
        ("18", "1017"),
        ("901", "1017"),
    ]
    query = """SELECT i % 2 AS a, hash(i % 900) % 9999 / 7 AS b, hash(i % 900, 1) % 9999 / 7 AS c,
        hash(i % 900, 2) % 9999 / 7 AS d, hash(i % 900, 3) % 9999 / 7 AS e,
        hash(i % 900, 4) % 9999 / 7 AS f FROM range(904) r(i)"""
    copies = listed(page_of(con, tmp_path, query).card("same as in another row"))
    assert len(copies) == 8
    assert [int(row["Row"]) % 900 for row in copies[::2]] == [int(row["Row"]) % 900 for row in copies[1::2]]


def test_a_long_name_is_whole(page):
    assert listed(page.card("placeholder"))[0][LONG] == "-999"


def test_numbers_are_written_as_people_write_them(con, tmp_path):
    query = """SELECT CASE i WHEN 3 THEN 9 * 1150.78::DOUBLE + 1e-12 WHEN 4 THEN 20100 ELSE hash(i) % 9 * 1.15 END AS x
        FROM range(900) r(i)"""
    page = page_of(con, tmp_path, query)
    assert {row["x"] for row in listed(page.cards[0])} == {"10357.02", "20100"}
    assert not re.search(r"\d\.0\b|\d{11}", page.text.partition("For whoever")[0])


def test_an_unknown_kind_of_evidence_gets_a_section(con, tmp_path, monkeypatch):
    monkeypatch.setattr(Range, "evidence", "novel")
    [card] = page_of(con, tmp_path, "SELECT if(i = 3, 400, hash(i) % 200 / 10) AS x FROM range(900) r(i)").cards
    assert "Unusual value" in text_of(card)
    assert drawn(card, "mark")[0] == pytest.approx([400], abs=1)


@pytest.mark.parametrize(
    "value",
    [
        "if(i = 7, 1e308, (hash(i) % 99) * 1e300)",
        "if(i = 7, 1, (hash(i) % 99) * 1e-300)",
        "if(i = 7, '-inf'::DOUBLE, if(i = 8, 'nan'::DOUBLE, hash(i) % 99 / 7))",
        "if(i = 7, 9e17, hash(i) % 99)::DECIMAL(38, 4)",
        "if(i = 7, DATE '0001-01-01', DATE '2024-01-01' + (hash(i) % 99)::INTEGER)",
        "if(i = 7, TIMESTAMPTZ '1900-01-01', TIMESTAMPTZ '2024-01-01' + to_hours((hash(i) % 99)::INTEGER))",
        "strftime(if(i = 7, DATE '1824-01-13', DATE '2024-01-01' + (hash(i) % 99)::INTEGER), '%d/%m/%Y')",
        "if(i = 7, TIME '03:00', TIME '12:00' + to_minutes((hash(i) % 99)::INTEGER))",
        "to_seconds(if(i = 7, 900000, 60 + hash(i) % 99)::INTEGER)",
        "if(i = 7, 90000, hash(i) % 99) || ',5'",
        "[hash(i, 1) % 9, if(i = 7, 90000, hash(i) % 99)]::INTEGER[2]",
    ],
)
def test_any_kind_of_value_is_listed_and_drawn(con, tmp_path, value):
    [card] = page_of(con, tmp_path, f"SELECT {value} AS v FROM range(900) r(i)").cards
    assert [row["Row"] for row in listed(card)] == ["8"]
    rings = [float(each.get("cx").rstrip("%")) for each in having(card, "ring")]
    assert counts(card) or 0 <= rings[0] <= 100


def test_the_page_needs_nothing_else_and_text_stays_text(tmp_path):
    mass = np.random.default_rng(0).normal(50, 5, 900)
    mass[99] = 900
    labels = [MARKUP + "x" * (n == 5) if n % 2 else "tin" for n in range(900)]
    table = pa.table({MARKUP: mass, f"{MARKUP}2": labels})
    page = Page(oddduck.report(table, tmp_path / "r.html", title=MARKUP))
    addresses = [each.get(name) for each in page.root.iter() for name in ("src", "href") if each.get(name)]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert not {"script", "img"} & {each.tag for each in page.root.iter()}
    assert listed(page.card(f"{MARKUP} (900) is"))[0][MARKUP] == "900"
    assert (f"...{MARKUP[-20:]}x", "1") in counts(page.card("a slip"))


@pytest.mark.parametrize("text", ["a,b\n{}", "Title\n\na;b\n{}"], ids=["plain", "needs tidying"])
def test_the_pages_own_command_runs_its_sql(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    body = "".join(f"{n % 7}{text[-5]}{n % 10 if n else 9876}\n" for n in range(200))
    (tmp_path / "my order.csv").write_text(text.format(body))
    assert CliRunner().invoke(main, ["scan", "my order.csv", "--report", "r.html"]).exit_code == 0
    page = Page(tmp_path / "r.html")
    words = shlex.split(re.search(r"call oddduck (.*) < query.sql", page.text)[1])
    query = query_of(page.cards[0])
    assert CliRunner().invoke(main, words, input=query).stdout.split()[4:] == ["0", "9876"]


def test_scan_writes_one_report_of_all_tables_without_what_is_accepted(shop, page, tmp_path):
    arguments = ["scan", str(shop), "--top", "1", "--accept", "spelling: city", "--report", str(tmp_path / "r.html")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    headings = [[text_of(card.find(".//h3")) for card in each.cards] for each in (page, Page(tmp_path / "r.html"))]
    assert sorted(each for each in headings[0] if "a slip" not in each) == sorted(headings[1])


def test_a_page_stays_within_its_room_and_every_link_leads_somewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "_ROOM", 300_000)
    values = np.random.default_rng(0).normal(size=(45, 600))
    values[np.arange(180) // 4, np.arange(180)] = 1e3 * (1 + np.arange(180))
    columns = {f"{'&' * 300}{place}": each for place, each in enumerate(values)}
    path = oddduck.report(pa.table(columns), tmp_path / "r.html")
    page = Page(path)
    assert path.stat().st_size < 500_000
    assert [each.get("href") for each in page.root.find(".//ol").iter("a")] == [
        f"#{card.get('id')}" for card in page.cards
    ]
    assert f"no room for {45 - len(page.cards)} less important findings" in page.text


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT 1.5 AS x WHERE false", "The table has no rows."),
        ("SELECT range / 7 AS x FROM range(50)", "None of 50 rows is odd enough to flag. Closest calls"),
        ("SELECT if(range = 9, 'inf'::DOUBLE, nullif(range, 3) / 7) AS x FROM range(50)", "1 of 50 rows (2%) looks"),
    ],
)
def test_edge_cases_get_a_page(con, tmp_path, query, words):
    con.execute(f'CREATE TABLE "order" AS {query}')
    page = Page(oddduck.report("order", tmp_path / "r.html", connection=con))
    assert words in page.text
    assert all(rows(con, query_of(each)) for each in page.cards)


def test_a_quota_within_groups_is_reported_row_for_row(con, tmp_path):
    query = "SELECT i % 2 AS shop, hash(i) % 1000 / 10 AS a, hash(i, 1) % 1000 / 10 AS b FROM range(600) r(i)"
    page = page_of(con, tmp_path, query, per=["shop"], roles={"a": "number"}, contamination=0.01)
    assert sum(len(listed(card)) for card in page.cards) == 6
    assert sum(len(rows(con, query_of(each))) for each in page.cards) == 6


@pytest.mark.parametrize("exclude", [["NOTE", "pair"], ["note", "pair[2]"]])
def test_excluded_values_are_in_no_cell_and_no_query(con, tmp_path, exclude):
    query = """SELECT 'hush' || range AS note, if(range < 2, 9000, 40 + range % 20) AS price,
        [range % 2, 7654321]::INTEGER[2] AS pair FROM range(2000)"""
    page = page_of(con, tmp_path, query, exclude=exclude)
    assert "9000" in page.text
    assert "hush" not in page.text and "7654321" not in page.text


@pytest.mark.parametrize("secret", ["password", "x7"])
def test_the_page_shows_no_folder_and_no_value_that_is_beside_the_point(con, tmp_path, secret):
    con.execute(
        f"""COPY (SELECT range + 700 AS user_id, 'hush' || md5(range::VARCHAR) AS {secret},
            if(range = 5, 9000, 40 + range % 20) AS price FROM range(500)) TO '{tmp_path}/users.csv'"""
    )
    path = oddduck.report(tmp_path / "users.csv", tmp_path / "r.html")
    assert "users.csv" in Page(path).text and listed(Page(path).cards[0])[0]["user_id"] == "705"
    assert "hush" not in path.read_text() and tmp_path.name not in path.read_text()


def test_a_finding_about_a_password_names_its_rows_and_no_value(con, tmp_path):
    query = "SELECT i AS id, if(i = 5, 'hush', md5(i::VARCHAR)) AS password, i % 7 AS x FROM range(900) r(i)"
    page = page_of(con, tmp_path, query)
    assert listed(page.card("password")) == [{"Row": "6", "id": "5"}]
    assert "hush" not in (tmp_path / "r.html").read_text()


CARDS = "['4111111111111111', '5500005555555559', '4012888888881881', '378282246310005']"


@pytest.mark.parametrize("name", ["card_number", "paid_with"])
def test_a_card_number_that_repeats_is_not_shown(con, tmp_path, name):
    query = f"""SELECT {CARDS}[1 + i % 4] AS {name}, if(i = 8, 'b', chr(97 + (i % 4)::INTEGER)) AS bank,
        if(i = 4, 305, 100 + 100 * (i % 4) + hash(i) % 100 / 10) AS price FROM range(3000) r(i)"""
    assert page_of(con, tmp_path, query).cards
    assert not re.search(r"\d{15}", (tmp_path / "r.html").read_text())


@pytest.mark.parametrize("price", ["if(i = 4, 9000, hash(i) % 99)", "hash(i) % 99"], ids=["flagged", "clean"])
@pytest.mark.parametrize(
    ("name", "values", "exclude"),
    [("api_key", "hush", None), ("api_key", "hush", ["api_key"]), ("shop", "hush", ["SHOP"]), ("shop", "card", None)],
)
def test_a_group_that_is_secret_or_excluded_is_not_named(con, tmp_path, price, name, values, exclude):
    group = f"{CARDS}[1 + i % 4]" if values == "card" else "'hush' || i % 4"
    query = f"SELECT {group} AS {name}, {price} AS price FROM range(2000) r(i)"
    page = page_of(con, tmp_path, query, per=[name], exclude=exclude)
    assert not re.search(r"hush|\d{15}", (tmp_path / "r.html").read_text())
    assert [len(rows(con, query_of(each))) for each in page.cards] == [1] * ("9000" in price)


def test_a_secretary_is_no_secret(con, tmp_path):
    query = "SELECT if(i = 7, 'Margraet', ['Margaret', 'Tom'][1 + i % 2]) AS secretary, i % 7 AS x FROM range(900) r(i)"
    assert listed(page_of(con, tmp_path, query).cards[0])[0]["secretary"] == "Margraet"


def test_no_note_or_error_gives_away_a_value_or_a_folder(con, tmp_path):
    (tmp_path / "a.csv").write_text("x,pin\n" + "".join(f"{n % 7},{n % 9}.5\n" for n in range(99)) + "1,7.7\n2,7.70\n")
    with pytest.warns(oddduck.ReadingWarning, match="7.70"):
        assert "7.70" not in Page(oddduck.report(tmp_path / "a.csv", tmp_path / "r.html", exclude=["pin"])).text
    con.execute(f"ATTACH '{tmp_path}/d.duckdb'; CREATE TABLE d.t AS FROM '{tmp_path}/a.csv'")
    con.execute(f"CREATE VIEW d.lost AS FROM '{tmp_path}/a.csv'; DETACH d")
    (tmp_path / "a.csv").unlink()
    with pytest.warns(oddduck.ReadingWarning, match="'lost' could not be judged"):
        text = Page(oddduck.report(tmp_path / "d.duckdb", tmp_path / "r.html")).text
    assert "could not be read" in text and tmp_path.name not in text


def test_the_callers_database_is_never_written_over(tmp_path):
    with oddduck.connect(tmp_path / "d.duckdb") as con:
        con.execute("CREATE TABLE t AS SELECT 1.5 AS x")
        with pytest.raises(OddduckError, match="is the input"):
            oddduck.report("t", tmp_path / "d.duckdb", connection=con)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    require(chromium and driver, "chromium and chromedriver on the PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    for flag in [*flags.split(), "disable-component-update", "disable-sync"]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it will not start as root otherwise
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


def test_the_page_works_in_a_browser(browser, path):
    browser.get(path.as_uri())
    assert browser.title == f"{MARKUP}: outlier report"
    assert browser.find_element("tag name", "h1").text == MARKUP
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    folded = browser.find_element("css selector", "details.more")
    for is_open in (True, False):
        folded.find_element("tag name", "summary").click()
        assert folded.find_element("tag name", "table").is_displayed() == is_open


@pytest.mark.parametrize("width", [1280, 768, 340])
def test_all_is_legible_at_any_width(browser, path, width):
    browser.get(path.as_uri())
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def failing(selector, test):
        return browser.execute_script(
            f"return [...document.querySelectorAll('{selector}')].filter(e => {test}).map(e => e.textContent)"
        )

    assert failing("html, .card, .list", "e.scrollWidth > e.clientWidth") == []
    assert failing("text", "e.getBoundingClientRect().height < 12") == []
    assert failing("h3, .example, .contents span, article > .list .wrong", "!e.checkVisibility()") == []


def test_in_print_each_heading_has_its_sentence_and_no_page_is_nearly_empty(browser, path, page, tmp_path):
    browser.get(path.as_uri())
    require(shutil.which("pdftotext"), "pdftotext on the PATH")
    (tmp_path / "r.pdf").write_bytes(base64.b64decode(browser.print_page()))
    printed = subprocess.run(
        ["pdftotext", "-bbox", tmp_path / "r.pdf", "-"], capture_output=True, text=True, check=True
    )
    sheets = printed.stdout.split("<page ")[1:]
    words = [set(re.findall(r">([^<]*)</word>", html.unescape(sheet))) for sheet in sheets]
    for card in page.cards:
        opening = f"{text_of(card.find('.//h3'))} {text_of(having(card, 'example')[0])}"
        assert any({word for word in opening.split() if word.isalnum()} <= each for each in words), opening
    for sheet in sheets[:-1]:
        height = float(re.search(r'height="([\d.]+)"', sheet)[1])
        assert max(map(float, re.findall(r'yMax="([\d.]+)"', sheet))) > 0.55 * height


def test_the_dark_theme_is_dark_and_closest_calls_wear_no_alarm_colour(browser, con, tmp_path):
    page_of(con, tmp_path, "SELECT range / 7 AS x FROM range(50)")
    browser.get((tmp_path / "r.html").as_uri())
    for theme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        paper, ink = (
            [
                int(each)
                for each in re.findall(r"\d+", browser.find_element("css selector", part).value_of_css_property(name))
            ][:3]
            for part, name in (("body", "background-color"), (".example b", "color"))
        )
        assert (max(paper) < 60) == (theme == "dark")
        assert max(ink) - min(ink) < 30  # a grey


# What a reader sees of each picture, in pixels.
SEEN = """
const box = e => e.getBoundingClientRect(), all = (e, selector) => [...e.querySelectorAll(selector)];
const middle = e => [box(e).left + box(e).width / 2, box(e).top + box(e).height / 2];
const touch = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
return all(document, 'figure').map(figure => {
  const isUpright = !!figure.querySelector('.level'), ring = figure.querySelector('.ring');
  const card = figure.closest('article');
  return {
    heading: card.querySelector('h3').textContent,
    sentence: figure.querySelector('.example').textContent,
    key: figure.querySelector('.key').textContent,
    said: all(figure, '.callout b').map(e => e.textContent),
    axis: figure.querySelector('.axis-title').textContent,
    ring: ring && middle(ring)[+isUpright],
    ticks: all(figure, isUpright ? '.level' : '.tick').map(e => [e.textContent, middle(e.previousSibling)[+isUpright]]),
    isRingOnMark: !ring ||
      all(figure, '.mark').some(e => Math.hypot(...middle(e).map((x, i) => x - middle(ring)[i])) < 1),
    spread: all(figure, '.bars').flatMap(e => [box(e).left, box(e).right, box(e.closest('.frame')).width]),
    isSqueezed: figure.textContent.includes('closer together'),
    marked: all(figure, '.mark title, .marked span:last-child').map(e => parseInt(e.textContent.replaceAll(',', ''))),
    bars: all(figure, '.usual').map(e => [e.firstChild.textContent, e.lastChild.textContent]),
    isQuoted: !!figure.querySelector('.quoted'),
    covered: all(figure, '.callout, text').filter(e => all(figure, '.mark').some(m => touch(box(e), box(m)))).length,
    hidden: all(card, ':scope > .list :is(.wrong, .suggested)').filter(e => box(e).right > box(card).right).length,
  };
});"""


def check_picture(seen):
    """Returns whether the mark's place could be read off a numeric axis."""
    total = int(re.match(r"In ([\d,]+) row", seen["heading"])[1].replace(",", ""))
    counts_in_key = [int(each.replace(",", "")) for each in re.findall(r"\d[\d,]*", seen["key"])] or [1]
    assert (sum(seen["marked"]), total) == (counts_in_key[0], counts_in_key[-1])
    assert seen["isRingOnMark"] and not seen["covered"] and not seen["hidden"]
    assert all(each in seen["sentence"] for each in seen["said"])
    if seen["isQuoted"]:
        assert re.search(rf" {seen['bars'][0][1]} |the other {seen['bars'][0][1]}\b", seen["sentence"])
    assert seen["axis"].removeprefix("Rows by ").split()[0].rstrip(",") in f"time {seen['sentence']}"
    number = seen["said"] and re.fullmatch(r"'?(-?\d+\.?\d*(?:e[-+]\d+)?)'?( \w+)*?( before)?", seen["said"][0])
    if not number or len(seen["ticks"]) < 2 or not all(re.fullmatch(r"[-\d.e+]+", text) for text, _ in seen["ticks"]):
        return False
    value, (levels, pixels) = float(number[1]) * (-1 if number[3] else 1), np.array(seen["ticks"], float).T
    if seen["isSqueezed"]:  # it lies on the right side of every tick
        sides = np.sign(value - levels) * (seen["ring"] - pixels) * np.sign(pixels[-1] - pixels[0])
        assert (sides > -2).all()
    else:
        rounding = 0.005 * abs(value) * bool(number[2] or number[3])  # of a duration or a rate
        slope, start = np.polyfit(levels - levels[0], pixels, 1)
        assert seen["ring"] == pytest.approx(start + slope * (value - levels[0]), abs=2 + abs(slope) * rounding)
        peers = re.search(r"range from (-?[\d.]+) to (-?\d+(?:\.\d+)?)\.$", seen["sentence"])
        if peers and float(peers[1]) < float(peers[2]):  # or else they go around a clock
            *ends, width = seen["spread"]
            bar = max(width / 30, abs(slope) * all(level.is_integer() for level in levels))
            assert ends == pytest.approx(
                [start + slope * (float(each) - levels[0]) for each in peers.groups()], abs=bar
            )
    return True


def test_every_picture_of_every_corpus_table_shows_what_its_sentence_says(browser, shared, tmp_path):
    screen = {"width": 768, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    tables, measured, faults = sorted((shared / "data" / "corpus").glob("*.parquet")), 0, []
    with oddduck.connect() as con:
        for table in tables:
            browser.get(oddduck.report(table, tmp_path / f"{table.stem}.html", connection=con).as_uri())
            for seen in browser.execute_script(SEEN):
                try:
                    measured += check_picture(seen)
                except AssertionError as error:
                    faults.append(f"{table.stem}: {error}\n{seen}")
    assert not faults, "\n\n".join(faults)
    assert measured > len(tables) > 0
