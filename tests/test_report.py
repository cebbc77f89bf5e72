import os
import re
import shlex
import shutil
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from helpers import rows

import oddduck
from oddduck import OddduckError
from oddduck.cli import main

MARKUP = "</title></pre><script>document.title='ran'</script><img src=x>&amp;{{7*7}}$^$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.queries, self.text = [], [], ""
        self._in_query = False
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._in_query |= tag == "pre"

    def handle_endtag(self, tag):
        self._in_query = False

    def handle_data(self, data):
        self.text += data
        self.queries += [data] * self._in_query

    def count(self, tag):
        return [name for name, _ in self.tags].count(tag)


def two_kinds():
    """Twelve rows with a wild price, and one with a milder weight."""
    random = np.random.default_rng(0)
    price, weight = random.normal(50, 5, (2, 5000))
    price[:12] = 1e4 * 3.0 ** np.arange(12)
    weight[99] = 900
    return pa.table({"id": [f"{MARKUP}{n}" for n in range(5000)], "price": price, MARKUP: weight})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return oddduck.report(two_kinds(), tmp_path_factory.mktemp("report") / "r.html", title=MARKUP)


def test_one_kind_of_finding_cannot_fill_the_page(path):
    page = Page(path)
    assert "13 of 5,000 rows look wrong or odd, in 2 patterns." in page.text
    assert (page.count("article"), page.count("details"), page.count("img")) == (2, 3 + 1, 1 + 4)


def test_each_query_selects_its_finding(con, path):
    con.register("data", two_kinds())
    found = [[int(row[0].removeprefix(MARKUP)) for row in rows(con, query)] for query in Page(path).queries]
    assert [len(each) for each in found] == [1, 1, 1, 12, 1]
    assert found[3:] == [list(range(12)), [99]]
    assert {each[0] for each in found[:3]} < set(range(12))


def test_the_page_needs_nothing_else_and_text_stays_text(path):
    page = Page(path)
    addresses = [value for _, each in page.tags for name, value in each.items() if name in ("src", "href")]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert page.count("script") == 0
    assert MARKUP in page.text


@pytest.mark.parametrize("text", ["a,b\n{}", "Title\n\na;b\n{}"], ids=["plain", "needs tidying"])
def test_the_pages_own_command_runs_its_sql(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    body = "".join(f"{n % 7}{text[-5]}{n % 10 if n else 9999}\n" for n in range(200))
    (tmp_path / "my order.csv").write_text(text.format(body))
    assert CliRunner().invoke(main, ["scan", "my order.csv", "--report", "r.html"]).exit_code == 0
    page = Page(tmp_path / "r.html")
    words = shlex.split(re.search(r"call oddduck (.*) < query.sql", page.text)[1])
    assert CliRunner().invoke(main, words, input=page.queries[0]).stdout.split()[4:] == ["0", "9999"]


def test_a_wide_table_of_long_texts_stays_under_5_mb(tmp_path):
    values = np.random.default_rng(0).normal(size=(45, 600))
    values[np.arange(180) // 4, np.arange(180)] = 1e3 * (1 + np.arange(180))
    columns = {f"{'&' * 60}{place}": each for place, each in enumerate(values)}
    texts = {f"{'<' * 300}{place}": ['"' * 300] * 600 for place in range(350)}
    path = oddduck.report(pa.table(columns | texts), tmp_path / "r.html")
    assert Page(path).count("details") >= 20
    assert path.stat().st_size < 5e6


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT 1.5 AS x WHERE false", "The table has no rows."),
        ("SELECT range / 7 AS x FROM range(50)", "None of 50 rows is odd enough to flag."),
        (
            "SELECT if(range = 9, 'inf'::DOUBLE, nullif(range, 3) / 7) AS x FROM range(50)",
            "1 of 50 rows looks",
        ),
    ],
)
def test_edge_cases_get_a_page(con, tmp_path, query, words):
    con.execute(f'CREATE TABLE "order" AS {query}')
    page = Page(oddduck.report("order", tmp_path / "r.html", connection=con))
    assert words in page.text
    assert all(rows(con, each) for each in page.queries)


def test_excluded_columns_stay_off_the_page(tmp_path):
    page = Page(
        oddduck.report(two_kinds().slice(11, 80).rename_columns(["id", "a", "b"]), tmp_path / "r.html", exclude=["ID"])
    )
    assert page.count("details") == 1
    assert MARKUP[:20] not in page.text  # a long value would be shown cut


@pytest.mark.parametrize("exclude", [["NOTE", "pair"], ["note", "pair[2]"]])
def test_excluded_values_are_in_no_cell_and_no_query(con, tmp_path, exclude):
    con.execute(
        """CREATE TABLE t AS SELECT if(range < 2, 9000, 40 + range % 20) AS price, 'hush' || range AS note,
            [range % 2, 7654321]::INTEGER[2] AS pair FROM range(2000)"""
    )
    page = Page(oddduck.report("t", tmp_path / "r.html", connection=con, exclude=exclude))
    assert "9000" in page.text
    assert "hush" not in page.text and "7654321" not in page.text


@pytest.mark.parametrize("secret", ["password", "x7"])
def test_the_page_shows_no_folder_and_no_value_that_is_beside_the_point(con, tmp_path, secret):
    con.execute(
        f"""COPY (SELECT range + 700 AS user_id, 'hush' || md5(range::VARCHAR) AS {secret},
            if(range = 5, 9000, 40 + range % 20) AS price FROM range(500)) TO '{tmp_path}/users.csv'"""
    )
    text = oddduck.report(tmp_path / "users.csv", tmp_path / "r.html").read_text()
    assert "users.csv" in text and "705" in text
    assert "hush" not in text and tmp_path.name not in text


def test_the_callers_database_is_never_written_over(tmp_path):
    with oddduck.connect(tmp_path / "d.duckdb") as con:
        con.execute("CREATE TABLE t AS SELECT 1.5 AS x")
        with pytest.raises(OddduckError, match="is the input"):
            oddduck.report("t", tmp_path / "d.duckdb", connection=con)


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver on the PATH")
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
    assert browser.execute_script("return [...document.images].map(i => i.naturalWidth > 0)") == [True] * 5
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    second = browser.find_elements("tag name", "details")[1]
    assert not second.find_element("tag name", "img").is_displayed()
    second.find_element("tag name", "summary").click()
    assert second.find_element("tag name", "img").is_displayed()
    for width in (1280, 375):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        too_wide = "[document.documentElement, ...document.querySelectorAll('.card')]"
        assert browser.execute_script(f"return {too_wide}.filter(e => e.scrollWidth > e.clientWidth)") == []
