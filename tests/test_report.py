import base64
import html
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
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
    """The points of a path, in the units that a reader would take from the ticks."""
    places = np.array(re.findall(r"(-?[\d.]+) (-?[\d.]+)", having(panel, look)[0].get("d")), float)
    axes = []
    for along, ticks, attribute in zip(places.T, ("tick", "level"), "xy", strict=True):
        marks = [(each.get(attribute).rstrip("%"), each.text.replace(",", "")) for each in having(panel, ticks)]
        is_numeric = marks and all(re.fullmatch(r"[-\d.]+", text) for _, text in marks)
        axes.append(np.polyval(np.polyfit(*np.array(marks, float).T, 1), along) if is_numeric else None)
    return axes


def counts(card):
    return [(text_of(line[0]), text_of(line[2])) for each in having(card, "counts") for line in each]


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
            findings = rows(con, f"SELECT finding, summary FROM outlier_findings('{table}')")
            cards = section.findall("article")
            assert [text_of(card.find(".//h3")) for card in cards] == [summary for _, summary in findings] != []
            for (key, _), card in zip(findings, cards, strict=True):
                cells = con.execute(
                    f"SELECT outlier_row FROM outlier_cells('{table}') WHERE outlier_finding = ?", [key]
                )
                places = {place for (place,) in cells.fetchall()}
                shown = [int(row["Row"].replace(",", "")) for row in listed(card)]
                assert set(shown) <= places and len(shown) == min(len(places), 50)
                assert card.find(".//figure") is not None or "No picture" in text_of(card)
                selected = con.sql(card.find(".//pre/code").text).project("#1").fetchall()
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
    predicted, excess = drawn(card, "marks")
    assert list(predicted) == pytest.approx([suggested for suggested, *_ in wrong], abs=1)
    assert list(excess) == pytest.approx([total - suggested for suggested, total, *_ in wrong], abs=0.05)
    assert abs(drawn(card, "dots")[1]).max() < 0.05


def test_a_gross_error_is_drawn_as_actual_against_predicted(con, tmp_path):
    query = "SELECT hash(i) % 100 AS a, hash(i, 1) % 100 AS b, a + b + if(i = 7, 60, 0) AS c FROM range(900) r(i)"
    [card] = page_of(con, tmp_path, query).cards
    [(a, b, c)] = rows(con, "FROM t LIMIT 1 OFFSET 7")
    assert np.ravel(drawn(card, "marks")) == pytest.approx([a + b, c], abs=1)
    assert np.subtract(*drawn(card, "dots")) == pytest.approx(0, abs=1)


def test_a_formula_is_drawn_among_the_rows_that_its_sentence_goes_by(con, tmp_path):
    query = """SELECT i % 2 AS shop, 20 + hash(i) % 80 AS units,
        units * if(i = 6, 3, 2 + i % 2) + hash(i, 1) % 100 / 100 AS total FROM range(2000) r(i)"""
    card = page_of(con, tmp_path, query, per=["shop"]).cards[0]
    assert "Among rows with shop = 0" in text_of(card)
    assert np.subtract(*drawn(card, "dots")) == pytest.approx(0, abs=1.5)


def test_a_note_does_not_quote_a_stray_line(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z\n" + "".join(f"{n % 7},{n % 9},1\n" for n in range(99)) + "hush\n")
    with pytest.warns(oddduck.ReadingWarning, match="hush"):
        text = Page(oddduck.report(tmp_path / "a.csv", tmp_path / "r.html")).text
    assert "Line 101 is no row of the table" in text and "hush" not in text


def test_spellings_are_counted(con, page):
    [(usual,)] = rows(con, f"SELECT count(*) FROM ({ORDERS}) WHERE city = 'Berlin'")
    card = page.card("misspelling")
    assert sorted(counts(card)) == [("Berlin", f"{usual:,}"), ("Berlin␣", "3"), ("Berlni", "1")]
    assert {row["Suggested"] for row in listed(card)} == {"Berlin"}


def test_a_misspelt_word_is_counted_against_that_word(con, tmp_path):
    query = """SELECT if(i = 7, 'manger', 'manager') || ' of ' || ['north', 'south', 'upper', 'lower'][1 + i % 4]
        || ' depot ' || i // 8 AS title, i % 7 AS x FROM range(2000) r(i)"""
    card = page_of(con, tmp_path, query).card("misspelling")
    assert counts(card) == [("… manager …", "1,999"), ("manger of lower depot 0", "1")]


def test_a_formula_is_drawn_when_one_of_its_terms_is_to_blame(con, tmp_path):
    query = """SELECT a + if(i = 7, 80, 0) AS a, b, a + b AS total, a - b AS gap
        FROM (SELECT i, (hash(i) % 100)::INTEGER AS a, (hash(i, 1) % 100)::INTEGER AS b FROM range(900) r(i))"""
    [card] = page_of(con, tmp_path, query).cards
    [row] = listed(card)
    assert int(row["a"]) - int(row["Suggested"]) == 80
    assert abs(np.subtract(*drawn(card, "marks"))) == pytest.approx([80], abs=1)


def test_a_reversed_pair_of_times_is_drawn_by_its_difference(page):
    card = page.card("shipped is before placed")
    assert list(24 * drawn(card, "marks")[0]) == pytest.approx([-58, -51, -44, -37, -30], abs=0.3)
    assert {row["Time between"] for row in listed(card)} >= {"-30 hours", "-44 hours"}


def test_a_series_shows_the_reading_and_the_band_of_its_sentence(page):
    card = page.card("load is far above")
    stretch, overview = having(card, "panel")
    low = float(re.search(r"have ([\d.]+) to", text_of(having(card, "example")[0]))[1])
    assert drawn(stretch, "marks")[1] == pytest.approx([70], abs=0.2)
    assert drawn(stretch, "expected")[1] == pytest.approx([low], abs=0.2)
    assert having(overview, "marks")[0].get("d").count("M") == 2


def test_a_value_is_drawn_among_the_peers_of_its_sentence(con, tmp_path):
    query = """SELECT ['tin', 'iron', 'gold'][1 + i % 3] AS metal,
        if(i = 30, 205, 100 + 100 * (i % 3) + hash(i) % 100 / 10) AS mass FROM range(3000) r(i)"""
    [card] = page_of(con, tmp_path, query).cards
    assert "Among rows with metal = 'tin'" in text_of(card)
    assert drawn(card, "marks")[0] == pytest.approx([205], abs=0.2)
    assert drawn(card, "bars")[0].max() < 110


def test_repeats_stand_together(con, tmp_path, page):
    assert sorted((row["Row"], row["order_id"]) for row in listed(page.card("order_id"))) == [
        ("18", "1017"),
        ("901", "1017"),
    ]
    query = """SELECT i % 2 AS a, hash(i % 900) % 9999 / 7 AS b, hash(i % 900, 1) % 9999 / 7 AS c,
        hash(i % 900, 2) % 9999 / 7 AS d FROM range(904) r(i)"""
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
    assert drawn(card, "marks")[0] == pytest.approx([400], abs=1)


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
    assert listed(page.card(f"{MARKUP} is"))[0][MARKUP] == "900"
    assert (f"{MARKUP}x", "1") in counts(page.card("misspelling"))


@pytest.mark.parametrize("text", ["a,b\n{}", "Title\n\na;b\n{}"], ids=["plain", "needs tidying"])
def test_the_pages_own_command_runs_its_sql(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    body = "".join(f"{n % 7}{text[-5]}{n % 10 if n else 9876}\n" for n in range(200))
    (tmp_path / "my order.csv").write_text(text.format(body))
    assert CliRunner().invoke(main, ["scan", "my order.csv", "--report", "r.html"]).exit_code == 0
    page = Page(tmp_path / "r.html")
    words = shlex.split(re.search(r"call oddduck (.*) < query.sql", page.text)[1])
    query = page.root.find(".//pre/code").text
    assert CliRunner().invoke(main, words, input=query).stdout.split()[4:] == ["0", "9876"]


def test_scan_writes_one_report_of_all_tables_without_what_is_accepted(shop, page, tmp_path):
    arguments = ["scan", str(shop), "--top", "1", "--accept", "spelling: city", "--report", str(tmp_path / "r.html")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    headings = [[text_of(card.find(".//h3")) for card in each.cards] for each in (page, Page(tmp_path / "r.html"))]
    assert sorted(each for each in headings[0] if "misspelling" not in each) == sorted(headings[1])


def test_a_page_stays_within_its_room_and_every_link_leads_somewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "_ROOM", 300_000)
    values = np.random.default_rng(0).normal(size=(45, 600))
    values[np.arange(180) // 4, np.arange(180)] = 1e3 * (1 + np.arange(180))
    columns = {f"{'&' * 300}{place}": each for place, each in enumerate(values)}
    path = oddduck.report(pa.table(columns), tmp_path / "r.html")
    page = Page(path)
    assert path.stat().st_size < 500_000
    assert [each.get("href") for each in page.root.iter("a")] == [f"#{card.get('id')}" for card in page.cards]
    assert f"no room for {45 - len(page.cards)} less important findings" in page.text


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT 1.5 AS x WHERE false", "The table has no rows."),
        ("SELECT range / 7 AS x FROM range(50)", "None of 50 rows is odd enough to flag. Closest calls"),
        ("SELECT if(range = 9, 'inf'::DOUBLE, nullif(range, 3) / 7) AS x FROM range(50)", "1 of 50 rows looks"),
    ],
)
def test_edge_cases_get_a_page(con, tmp_path, query, words):
    con.execute(f'CREATE TABLE "order" AS {query}')
    page = Page(oddduck.report("order", tmp_path / "r.html", connection=con))
    assert words in page.text
    assert all(rows(con, each.text) for each in page.root.findall(".//pre/code"))


def test_a_quota_within_groups_is_reported_row_for_row(con, tmp_path):
    query = "SELECT i % 2 AS shop, hash(i) % 1000 / 10 AS a, hash(i, 1) % 1000 / 10 AS b FROM range(600) r(i)"
    page = page_of(con, tmp_path, query, per=["shop"], roles={"a": "number"}, contamination=0.01)
    assert sum(len(listed(card)) for card in page.cards) == 6
    assert sum(len(rows(con, each.text)) for each in page.root.findall(".//pre/code")) == 6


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


@pytest.mark.parametrize("value", ["if(i = 5, 'hush', md5(i::VARCHAR))", "if(i = 5, 'hushhusj', 'hushhush')"])
def test_a_finding_about_a_password_names_its_rows_and_no_value(con, tmp_path, value):
    query = f"SELECT i AS id, if(i % 2 = 0, md5(i::VARCHAR), {value}) AS password, i % 7 AS x FROM range(900) r(i)"
    page = page_of(con, tmp_path, query)
    assert listed(page.card("password")) == [{"Row": "6", "id": "5"}]
    assert "hush" not in (tmp_path / "r.html").read_text()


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
def browser(path):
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
        started.get(path.as_uri())
        yield started


def test_the_page_works_in_a_browser(browser):
    assert browser.title == f"{MARKUP}: outlier report"
    assert browser.find_element("tag name", "h1").text == MARKUP
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    folded = browser.find_element("css selector", "details.more")
    for is_open in (True, False):
        folded.find_element("tag name", "summary").click()
        assert folded.find_element("tag name", "table").is_displayed() == is_open


@pytest.mark.parametrize("width", [1280, 730, 340])
def test_all_is_legible_at_any_width(browser, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def failing(selector, test):
        return browser.execute_script(
            f"return [...document.querySelectorAll('{selector}')].filter(e => {test}).map(e => e.textContent)"
        )

    assert failing("html, .card", "e.scrollWidth > e.clientWidth") == []
    assert failing("text", "e.getBoundingClientRect().height < 12") == []
    assert failing("h3, .example, .contents span, article > table .wrong", "!e.checkVisibility()") == []


def test_in_print_each_heading_has_its_sentence_and_no_page_is_nearly_empty(browser, page, tmp_path):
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
