"""Outlier detection inside DuckDB.

con = oddduck.connect("shop.duckdb")
con.sql("FROM outliers('orders', top => 20)").show()

oddduck.outliers(frame, top=20).df()
oddduck.report("orders.csv", "orders.html")
"""

from oddduck.api.annotate import annotate as annotate
from oddduck.api.calling import ReadingWarning as ReadingWarning
from oddduck.api.cube_search import search_cubes as search_cubes
from oddduck.api.functions import cube_counts as cube_counts
from oddduck.api.functions import cube_outliers as cube_outliers
from oddduck.api.functions import equidepth_ranges as equidepth_ranges
from oddduck.api.functions import fit_outliers as fit_outliers
from oddduck.api.functions import knn_outliers as knn_outliers
from oddduck.api.functions import lesod_outliers as lesod_outliers
from oddduck.api.functions import lof_outliers as lof_outliers
from oddduck.api.functions import outlier_cells as outlier_cells
from oddduck.api.functions import outlier_changes as outlier_changes
from oddduck.api.functions import outlier_findings as outlier_findings
from oddduck.api.functions import outlier_profile as outlier_profile
from oddduck.api.functions import outliers as outliers
from oddduck.api.functions import period_outliers as period_outliers
from oddduck.api.functions import score_outliers as score_outliers
from oddduck.api.functions import sparse_cubes as sparse_cubes
from oddduck.api.pictures import plot_cubes as plot_cubes
from oddduck.api.pictures import plot_periods as plot_periods
from oddduck.api.pictures import plot_row as plot_row
from oddduck.api.pictures import plot_scores as plot_scores
from oddduck.api.pictures import report as report
from oddduck.api.sources import tables as tables
from oddduck.connection.cursors import for_cursors as for_cursors
from oddduck.connection.registration import connect as connect
from oddduck.connection.registration import register as register
from oddduck.files.file import File as File
from oddduck.udfs.errors import OddduckError as OddduckError

__all__ = [name for name, value in globals().items() if callable(value)]
