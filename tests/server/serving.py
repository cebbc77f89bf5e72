"""Starts real servers on loopback, and the file that most tests serve."""

import asyncio
import threading
import time
from contextlib import contextmanager, suppress

import psycopg

import oddduck
from oddduck.server.limits import Limits
from oddduck.server.wire.listener import Listener

PASSWORD = "correct-horse"
SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR NOT NULL UNIQUE);
INSERT INTO customers VALUES (1, 'Ann'), (2, 'Bo');
CREATE TABLE sales (
    id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers (id), amount DECIMAL(10, 2), weight DOUBLE,
    sold TIMESTAMP, tags VARCHAR[]
);
INSERT INTO sales
SELECT i, 1 + i % 2, if(i = 77, 9000, 10 + i * 37 % 50), 1 + i * 13 % 17 / 4,
    TIMESTAMP '2024-01-01' + to_days(i % 90), ['a']
FROM range(200) AS r(i);
COMMENT ON TABLE sales IS 'One row a sale';
COMMENT ON COLUMN sales.amount IS 'In euros';
CREATE VIEW odd_sales AS FROM knn_outliers('sales', columns => ['amount', 'weight'], top => 5);
CREATE SCHEMA archive;
CREATE TABLE archive."Old Sales" AS SELECT id, amount AS "Total ""net"" é" FROM sales;
"""
# Postgres takes this too. The constraints have the names that DuckDB would give them in any case.
TWIN = """
CREATE TABLE shops (
    id INTEGER CONSTRAINT shops_id_pkey PRIMARY KEY, name TEXT NOT NULL CONSTRAINT shops_name_key UNIQUE
);
CREATE TABLE stock (
    item TEXT, shop INTEGER CONSTRAINT stock_shop_id_fkey REFERENCES shops (id), cost DECIMAL(10, 2), seen TIMESTAMP,
    CONSTRAINT stock_shop_item_pkey PRIMARY KEY (shop, item)
);
INSERT INTO shops VALUES (1, 'North'), (2, 'South');
INSERT INTO stock VALUES ('tea', 1, 2.50, '2024-01-02 03:04:05'), ('jam', 1, 4, NULL), ('tea', 2, 2.75, '2024-02-01');
COMMENT ON TABLE stock IS 'What is on the shelves';
COMMENT ON COLUMN stock.cost IS 'In euros';
CREATE VIEW cheap AS SELECT item, cost FROM stock WHERE cost < 3;
CREATE SCHEMA archive;
CREATE TABLE archive."Old Stock" (item TEXT, "order" BIGINT);
"""


def url(port):
    return f"postgresql://oddduck:{PASSWORD}@127.0.0.1:{port}/oddduck"


def make_file(path, sql=SHOP):
    with oddduck.connect(path) as con:
        con.execute(sql)
    return path


class Server:
    def __init__(self, listener, port):
        self.listener, self.port = listener, port

    def connect(self, **options):
        defaults = {"user": "oddduck", "password": PASSWORD, "dbname": "oddduck", "autocommit": True}
        return psycopg.connect(host="127.0.0.1", port=self.port, **defaults | options)

    def ask(self, sql, parameters=None):
        with self.connect() as client:
            return client.execute(sql, parameters).fetchall()


@contextmanager
def serving(path, tls=None, **limits):
    listener = Listener(path, PASSWORD, Limits(**limits), tls)
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        port = runner.run(listener.listen("127.0.0.1", 0))
        loop = runner.get_loop()
        task = loop.create_task(listener.serve_until_cancelled())

        def run():
            with suppress(asyncio.CancelledError):
                loop.run_until_complete(task)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield Server(listener, port)
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join()


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
