"""A table's loads over time."""

import numpy as np

from oddduck.connection.workspace import Workspace
from oddduck.reporting.style import ODD, OTHERS, PEERS, Picture, canvas, figure_text, label
from oddduck.udfs.errors import OddduckError

_MOST_COLUMNS = 8
_LANE_HEIGHT = 0.24  # inches
_CHART_HEIGHT = 2.6


def draw_periods(space: Workspace, result: str, where: str | None = None) -> Picture:
    if not {"period", "row_count", "is_outlier", "outlier_columns"} <= space.types(result).keys():
        raise OddduckError("This has no periods. Pass the result of period_outliers.")
    chosen = f"(FROM {result} WHERE {where or 'true'})"
    totals = space.rows(
        f"SELECT period, sum(row_count)::DOUBLE, bool_or(is_outlier) FROM {chosen} GROUP BY period ORDER BY period ASC"
    )
    if not totals:
        raise OddduckError("There is no period to draw.")
    lanes = space.rows(
        f"""SELECT name, list(DISTINCT period)
        FROM (SELECT period, unnest(outlier_columns) AS name FROM {chosen} WHERE is_outlier)
        GROUP BY name ORDER BY count(*) DESC, name ASC LIMIT {_MOST_COLUMNS}"""
    )
    periods, rows, is_flagged = map(np.array, zip(*totals, strict=True))
    lanes_height = _LANE_HEIGHT * len(lanes)
    with canvas(8.0, _CHART_HEIGHT + lanes_height) as (picture, axes):
        axes.vlines(periods, 0, rows, color=np.where(is_flagged, ODD, PEERS), linewidth=min(300 / len(rows), 8))
        axes.plot(periods[is_flagged], rows[is_flagged], "o", color=ODD, markersize=4, clip_on=False)
        axes.set(title=f"{is_flagged.sum():,} of {len(rows):,} periods flagged", ylabel="rows", ylim=(0, None))
        axes.yaxis.set_major_formatter(lambda value, _: figure_text(value))
        if lanes:
            grid = picture.add_gridspec(2, height_ratios=[_CHART_HEIGHT - 0.7, lanes_height])
            axes.set_subplotspec(grid[0])
            axes.tick_params(labelbottom=False)
            axes = picture.add_subplot(grid[1], sharex=axes)
            for lane, (_, flagged) in enumerate(lanes):
                axes.axhline(lane, color=OTHERS, linewidth=0.5)
                axes.plot(flagged, [lane] * len(flagged), "o", color=ODD, markersize=4)
            axes.set_yticks(range(len(lanes)), [label(name, 24) for name, _ in lanes])
            axes.set_ylim(len(lanes) - 0.5, -0.5)
    return picture
