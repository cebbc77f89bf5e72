"""Outlier detection inside DuckDB.

con = oddduck.connect("shop.duckdb")
con.sql("FROM outliers('orders', top => 20)").show()

oddduck.outliers(frame, top=20).df()
oddduck.report("orders.csv", "orders.html")
"""

from oddduck.api.annotate import annotate
from oddduck.api.calling import ReadingWarning
from oddduck.api.cube_search import search_cubes
from oddduck.api.functions import (
    cube_counts,
    cube_outliers,
    equidepth_ranges,
    fit_outliers,
    knn_outliers,
    lesod_outliers,
    lof_outliers,
    outlier_cells,
    outlier_changes,
    outlier_findings,
    outlier_profile,
    outliers,
    period_outliers,
    score_outliers,
    sparse_cubes,
)
from oddduck.api.pictures import plot_cubes, plot_periods, plot_row, plot_scores, report
from oddduck.api.sources import tables
from oddduck.connection.cursors import for_cursors
from oddduck.connection.registration import connect, register
from oddduck.files.file import File
from oddduck.udfs.errors import OddduckError

__all__ = [
    "File",
    "OddduckError",
    "ReadingWarning",
    "annotate",
    "connect",
    "cube_counts",
    "cube_outliers",
    "equidepth_ranges",
    "fit_outliers",
    "for_cursors",
    "knn_outliers",
    "lesod_outliers",
    "lof_outliers",
    "outlier_cells",
    "outlier_changes",
    "outlier_findings",
    "outlier_profile",
    "outliers",
    "period_outliers",
    "plot_cubes",
    "plot_periods",
    "plot_row",
    "plot_scores",
    "register",
    "report",
    "score_outliers",
    "search_cubes",
    "sparse_cubes",
    "tables",
]
