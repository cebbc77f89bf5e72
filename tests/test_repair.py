"""The manual's recipe changes the cells that have a suggestion, and nothing else."""

import re
from pathlib import Path

from helpers import rows

RECIPE = re.findall(r"(?s)```sql\n(.*?)```", (Path(__file__).parents[1] / "docs/repair.md").read_text())[1:3]


def test_the_recipe_mends_the_right_rows_after_deletes(con):
    con.execute(
        """CREATE TABLE clean AS SELECT
            ['Spain', 'Germany', 'France'][1 + i % 3] AS "Home country",
            ['credit card', 'invoice'][1 + i // 3 % 2] AS payment,
            (20 + hash(i) % 5000 / 100)::DECIMAL(6, 2) AS price,
            {tags: ['a']} AS extra
        FROM range(1200) AS r(i);
        CREATE TABLE customers AS FROM clean;
        UPDATE customers SET "Home country" = 'Spain ', payment = 'credit crad' WHERE rowid = 600;
        UPDATE customers SET "Home country" = 'Germnay' WHERE rowid = 901;"""
    )
    for table in ("clean", "customers"):
        con.execute(f"UPDATE {table} SET price = 9000 WHERE rowid = 50; DELETE FROM {table} WHERE rowid % 10 = 3")
    before = rows(con, "FROM customers")
    con.execute("".join(RECIPE))
    assert rows(con, "FROM repaired") == rows(con, "FROM clean") != before
    assert rows(con, "DESCRIBE repaired") == rows(con, "DESCRIBE clean")
    assert rows(con, "FROM customers") == before
