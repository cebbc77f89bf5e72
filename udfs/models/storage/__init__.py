"""A model as plain table rows, and back. docs/models.md describes the format."""

import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.errors import OddduckError
from oddduck.udfs.models.storage import current, format_2
from oddduck.udfs.models.storage.parts import parts_of, rows_of
from oddduck.udfs.models.table_model import TableModel

FORMAT_VERSION = 3


def to_rows(model: TableModel) -> pa.Table:
    return rows_of(current.written(model), FORMAT_VERSION)


def from_rows(rows: pa.Table) -> TableModel:
    if "format_version" not in rows.column_names or not rows.num_rows:
        raise OddduckError("That is no oddduck model. Make one with CREATE TABLE m AS FROM fit_outliers('history').")
    try:
        versions = pc.unique(rows["format_version"].cast(pa.int64())).to_pylist()
        if max(versions) > FORMAT_VERSION:
            raise current.too_new(f"format version {max(versions)}, and this oddduck reads up to {FORMAT_VERSION}")
        if versions == [1]:
            from oddduck.udfs.models.storage.format_1 import migrated  # brings all that a fit needs

            return migrated(parts_of(rows))
        if versions == [2]:
            return current.read(format_2.migrated(parts_of(rows)))
        if versions != [FORMAT_VERSION]:
            raise ValueError("its format version is unknown")
        return current.read(parts_of(rows))
    except (ValueError, TypeError, LookupError, OverflowError, pa.ArrowException) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise OddduckError(f"The model is damaged ({cause}). Restore it from a copy, or fit it again.") from None
