"""Outlier detection inside DuckDB.

con = oddduck.connect("shop.duckdb")
con.sql("FROM outliers('orders', top => 20)").show()
"""

from oddduck.registration import connect, register
from oddduck.udfs.errors import OddduckError

__all__ = ["OddduckError", "connect", "register"]
