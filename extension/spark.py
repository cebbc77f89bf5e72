"""oddduck on Spark DataFrames, with the models and kernels that it has in DuckDB.

model = oddduck.spark.fit_outliers(history)
oddduck.spark.score_outliers(today, model).where("is_outlier").show()
"""

from oddduck.adapters.spark.cubes import search_cubes
from oddduck.adapters.spark.fitting import fit_outliers
from oddduck.adapters.spark.scoring import score_outliers

__all__ = ["fit_outliers", "score_outliers", "search_cubes"]
