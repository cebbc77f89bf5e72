"""One Python function for each SQL function.

`data` is a pandas or Polars DataFrame, an Arrow table or stream, a relation, a path, a URL or a `File`. With a
`connection` it may also name a table or view there. The query runs at once, and the relation that comes
back holds its own rows.
"""

from typing import Unpack

from duckdb import DuckDBPyRelation as Relation

from oddduck.api import parameters as p
from oddduck.api.calling import Connection, call
from oddduck.api.sources import Data


def outliers(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Outliers]) -> Relation:
    """Score every row, flag those that are wrong or odd, and give the reason.

    Adds outlier_score, outlier_rank, outlier_columns, is_outlier, outlier_reason, outlier_details and
    outlier_severity.

    Args:
        data: A DataFrame, Arrow table, relation, path or `File`; with `connection`, also a table's name.
        connection: Where to run. Without it, a private database is used.
        top: Keep only the rows of this rank or better, best first.
        contamination: Flag this share of the rows, rather than those with strong evidence.
        accept: Findings that are fine, and so flag nothing, as `outlier_findings` names them.
        min_severity: The least severity that flags a row: "error", "warning" or "note".
        since: Learn from all rows, but flag none before this time.
        time_column: The date or timestamp in which to judge, if there are several.
        roles: Settles how columns are used, as in {"store": "category"}.
        explain: How many unflagged rows get a reason too.
        columns: Judge by these columns alone.
        exclude: Leave these columns out.
        per: Judge each group of these columns alone.
        seed: Chooses the samples of the three published methods. It changes nothing here.

    Raises:
        OddduckError: With the cause in one line.
    """
    return call("outliers", connection, parameters, data)


def outlier_findings(
    data: Data, *, model: Data | None = None, connection: Connection = None, **parameters: Unpack[p.Findings]
) -> Relation:
    """List each kind of problem once, most important first.

    Gives finding, evidence, columns, row_count, score, summary, rule, severity, examples and accept_keys.
    Other arguments are as in `outliers`.

    Args:
        model: Judge by this one from `fit_outliers`, rather than by the data itself.
        dialect: The SQL in which `rule` is written.
    """
    return call("outlier_findings", connection, parameters, data, model)


def outlier_cells(
    data: Data, *, model: Data | None = None, connection: Connection = None, **parameters: Unpack[p.Outliers]
) -> Relation:
    """List each wrong cell of each flagged row, with the value that it should have where the evidence points to one.

    Adds outlier_row, outlier_column, outlier_value, outlier_suggestion, outlier_evidence, outlier_finding,
    outlier_score, outlier_reason and outlier_severity. Arguments are as in `outlier_findings`.
    """
    return call("outlier_cells", connection, parameters, data, model)


def period_outliers(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Periods]) -> Relation:
    """Sum up each day or other period, and flag a load that is missing, partial, doubled or unlike the others.

    Gives the `per` columns, period, row_count and the added columns of `outliers`, whose arguments it shares.

    Args:
        time_column: The date or timestamp that makes the periods, if the data has several.
        every: The length of a period.
        until: The last period to expect, such as today.
        skip: Periods, such as holidays, that are neither learned from nor flagged.
    """
    return call("period_outliers", connection, parameters, data)


def outlier_changes(
    new: Data, old: Data, *, connection: Connection = None, **parameters: Unpack[p.Changes]
) -> Relation:
    """Compare two tables, and list the changes that matter, gravest first.

    Gives finding, severity, column_name, old_value, new_value, segment, score and summary.
    `new` and `old` are given as `data` is in `outliers`, whose other arguments it shares.
    """
    return call("outlier_changes", connection, parameters, new, old)


def knn_outliers(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Knn]) -> Relation:
    """Score each row by the exact distance to its k-th nearest other row.

    Adds outlier_score, outlier_rank and outlier_columns. Shared arguments are as in `outliers`.
    """
    return call("knn_outliers", connection, parameters, data)


def lof_outliers(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Lof]) -> Relation:
    """Score each row by its exact local outlier factor: about 1 where it is as crowded as its neighbours.

    Adds outlier_score, outlier_rank and outlier_columns. Shared arguments are as in `outliers`.
    """
    return call("lof_outliers", connection, parameters, data)


def lesod_outliers(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Lesod]) -> Relation:
    """Score each row by its density in the columns where its neighbours agree.

    Adds outlier_score, outlier_rank, outlier_columns and outlier_subspace.
    Shared arguments are as in `outliers`.
    """
    return call("lesod_outliers", connection, parameters, data)


def cube_outliers(data: Data, *, connection: Connection = None, **parameters: Unpack[p.CubeOutliers]) -> Relation:
    """Score each row by the sparsest cube that holds it.

    Adds outlier_score, outlier_rank, outlier_columns and outlier_rule. Shared arguments are as in `outliers`.
    """
    return call("cube_outliers", connection, parameters, data)


def sparse_cubes(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Cubes]) -> Relation:
    """Find ranges of a few columns that together hold far fewer rows than chance would put there.

    Gives columns, rule, row_count, expected and sparsity, sparsest first.
    """
    return call("sparse_cubes", connection, parameters, data)


def equidepth_ranges(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Ranges]) -> Relation:
    """Cut each column into ranges of equal depth: column_name, range, low, high and row_count."""
    return call("equidepth_ranges", connection, parameters, data)


def cube_counts(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Ranges]) -> Relation:
    """Count every non-empty cube of `columns`: rule, row_count, expected and sparsity."""
    return call("cube_counts", connection, parameters, data)


def outlier_profile(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Profile]) -> Relation:
    """Say how each column is used, or why it is left out: column_name, role and why."""
    return call("outlier_profile", connection, parameters, data)


def fit_outliers(data: Data, *, connection: Connection = None, **parameters: Unpack[p.Fit]) -> Relation:
    """Learn what is usual, and give the model as plain rows, to store or pass to `score_outliers`."""
    return call("fit_outliers", connection, parameters, data)


def score_outliers(
    data: Data, model: Data, *, connection: Connection = None, **parameters: Unpack[p.Accepting]
) -> Relation:
    """Judge rows by a model from `fit_outliers`, given in any form that `data` may have.

    Adds the columns of `outliers` but for the rank, and explains the flagged rows.
    """
    return call("score_outliers", connection, parameters, data, model)
