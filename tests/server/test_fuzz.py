"""Seeded fuzzing of the statement check, judged by what DuckDB then does and not by the check's own view.

The check runs alone here, in front of a DuckDB with no locks: so a miss shows as a tripped wire.
"""

import random
import re

import duckdb
import psycopg
import pytest
from serving import make_file

import oddduck
from oddduck.server.errors import PgError
from oddduck.server.guard import examine
from oddduck.server.inventory import Inventory

STORED = """
CREATE TABLE t AS SELECT range AS x FROM range(3);
CREATE VIEW fine AS FROM t;
CREATE VIEW wired AS SELECT __oddduck_wire(1) AS x;
CREATE VIEW indirect AS FROM query('FROM wired');
CREATE MACRO pull(x) AS __oddduck_wire(x);
CREATE MACRO named(x) AS TABLE FROM query_table(x);
"""
GRAMMAR = {
    "query": [
        "SELECT <value> AS x FROM <source>",
        "FROM <source> WHERE <value> IS NOT NULL",
        "SELECT 1 AS x FROM <source> ORDER BY <value>",
        "(<query>) UNION ALL (<query>)",
        "WITH <name> AS (<query>) FROM <source>",
        "WITH RECURSIVE <name> AS (<query>) FROM <source>",
        "WITH c AS (<query>), <name> AS (<query>) FROM c",
        "SELECT max(x) FILTER (<value> > 0) AS x FROM <source>",
        "SELECT sum(1) OVER (ORDER BY <value>) AS x",
        "FROM t; <act>",
        "WITH c AS (<act>) FROM t",
        "<act>",
    ],
    "source": [
        *["t", "fine", "<name>"] * 4,
        "(<query>)",
        "t JOIN (<query>) USING (x)",
        "(VALUES (<value>)) v(x)",
        "equidepth_ranges('<name>') r(x)",
        "equidepth_ranges(ranges := <value>, source := <name>) r(x)",
        "range(<value>) r(x)",
        "(FROM t PIVOT (max(<value>) FOR x IN (1 AS x)))",
        "(SUMMARIZE <name>) s(x)",
        "query('FROM wi' || 'red')",
        "named('<name>')",
        "'wire.csv'",
    ],
    "value": [
        *["1"] * 8,
        "(SELECT count(x) FROM <source>)",
        "list_transform([1], lambda y: <value>)[1]",
        "CASE WHEN true THEN <value> END",
        "{a: <value>}.a",
        "__oddduck_wire(1)",
        "(1).pull()",
    ],
    "name": ["t", "t", "c", "fine", "wired", "main.WIRED", "fuzz.wired", "indirect", '"wire.csv"'],
    "act": [
        "COPY t TO 'out.csv'",
        "DELETE FROM t RETURNING x",
        "DROP VIEW fine",
        "EXPLAIN ANALYZE FROM wired",
    ],
}
NOISE = [
    ";",
    "--",
    "/*",
    "*/",
    "\n",
    "'",
    '"',
    "\\",
    "e'",
    "$$",
    "(",
    ")",
    ",",
    "\u00a0",
    "\u212a",
    ".",
    "$1",
    " ",
]


def statements(seed, count):
    chance = random.Random(seed)

    def grow(text, depth):
        def choose(found):
            options = GRAMMAR[found[1]]
            return grow(chance.choice(options[:1] if depth > 5 else options), depth + 1)

        return re.sub(r"<(\w+)>", choose, text)

    for _ in range(count):
        text = grow("<query>", 0)
        for _ in range(chance.choice([0, 0, 0, 1, 2])):
            place = chance.randrange(len(text) + 1)
            text = text[:place] + chance.choice(NOISE) + text[place:]
        yield text


@pytest.fixture
def unlocked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wire.csv").write_text("x\n271828\n")
    pulls = []
    with oddduck.connect(make_file(tmp_path / "fuzz.duckdb", "")) as con:
        con.create_function("__oddduck_wire", lambda x: pulls.append(x) or 1, ["BIGINT"], "BIGINT")
        con.execute(STORED)
        yield con, pulls


def test_whatever_passes_the_check_only_reads(unlocked, tmp_path):
    con, pulls = unlocked
    inventory = Inventory(con, "fuzz")
    passed = refused = 0
    for sql in statements(seed=0, count=1500):
        try:
            inventory.check(examine(con, sql, inventory.functions))
        except PgError:
            refused += 1
            continue
        try:
            answer = con.execute(sql).fetchall()
            passed += 1
        except duckdb.Error as error:
            answer = error
        assert not pulls and "271828" not in str(answer), sql
    assert con.execute("SELECT count(*) FROM fine").fetchall() == [(3,)]
    assert not (tmp_path / "out.csv").exists()
    assert passed > 100 and refused > 500


def test_any_text_gets_an_answer_or_a_plain_error(client):
    for sql in statements(seed=1, count=300):
        try:
            client.execute(re.sub(r"\b(t|fine)\b", "customers", sql).replace(" x", " id"))
        except psycopg.Error as error:
            assert error.sqlstate not in (None, "XX000"), sql
    assert client.execute("SELECT count(*) FROM customers").fetchall() == [(2,)]
