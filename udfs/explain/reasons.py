"""Says in a sentence why a row is odd."""

from collections.abc import Callable

import pyarrow as pa

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.model import Model, evidence
from oddduck.udfs.explain.details import DETAIL_ARROW_TYPE


def explain(
    model: Model, values: Floats, cell_text: Callable[[int, int], str | None], group: str
) -> pa.Table:
    worst = evidence(model, values).argmax(axis=0).tolist()
    details = [
        {"column": model.features[index].name, "value": cell_text(index, row)}
        for row, index in enumerate(worst)
    ]
    return pa.table(
        {
            "outlier_columns": pa.array([[each["column"]] for each in details], pa.list_(pa.string())),
            "outlier_reason": pa.array(
                [f"{each['column']} is {each['value']}." for each in details], pa.string()
            ),
            "outlier_details": pa.array([[each] for each in details], pa.list_(DETAIL_ARROW_TYPE)),
        }
    )
