"""The distribution of scores, and the histogram that shows it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from oddduck.connection.workspace import Workspace
from oddduck.reporting.dimensions import Scale, scale
from oddduck.reporting.style import ODD, OTHERS, Picture, add_legend, canvas, figure_text
from oddduck.udfs.arrays import Ints
from oddduck.udfs.detector.check import FLAG_SCORE
from oddduck.udfs.errors import OddduckError

BARS = 70

Layers = Sequence[tuple[str, str]]  # name and colour of the rows that fail a condition, and of those that meet it


def result_types(space: Workspace, result: str, *also_needed: str) -> dict[str, str]:
    types = space.types(result)
    for name in ("outlier_score", *also_needed):
        if name not in types:
            raise OddduckError(f"This has no {name}. Pass the result of outliers, or of a function like it.")
    return types


def draw_scores(space: Workspace, result: str) -> Picture:
    types = result_types(space, result)
    flag = "coalesce(is_outlier, false)" if "is_outlier" in types else "false"
    [(finite, flagged, infinite, lowest_flagged, highest_unflagged)] = space.rows(
        f"""SELECT count(*) FILTER (isfinite(outlier_score)), count(*) FILTER ({flag} AND isfinite(outlier_score)),
            count(*) FILTER (isinf(outlier_score)), min(outlier_score) FILTER ({flag} AND isfinite(outlier_score)),
            max(outlier_score) FILTER (NOT {flag})
        FROM {result}"""
    )
    with canvas(height=3.0) as (picture, axes):
        if not finite:
            axes.set_axis_off()
            axes.text(0.5, 0.5, "No row has a finite score.", ha="center", transform=axes.transAxes)
            return picture
        along = scale(space, result, "outlier_score", "outlier_score::DOUBLE")
        usual = f"{'not flagged' if 'is_outlier' in types else 'rows'} ({finite - flagged:,})"
        draw_bars(space, axes, result, along, flag, [(usual, OTHERS), (f"flagged ({flagged:,})", ODD)])
        if lowest_flagged is not None:
            # A quota, or a function that has no bar of its own, sets the flags elsewhere.
            is_bar = "outlier_details" in types and (highest_unflagged or 0) <= FLAG_SCORE < lowest_flagged
            at, words = (FLAG_SCORE, "flagged above") if is_bar else (lowest_flagged, "lowest flagged score")
            axes.axvline(at / along.unit, label=f"{words} {figure_text(at)}", color=ODD, linestyle="--", linewidth=1)
        if infinite:
            axes.set_xlabel(f"{axes.get_xlabel()} ({infinite:,} more at infinity)")
        add_legend(picture)
    return picture


def draw_bars(space: Workspace, axes: Axes, table: str, along: Scale, condition: str, layers: Layers) -> Ints:
    """Draw a histogram of each layer, and return their counts. On its log scale, one row shows beside a million."""
    edges = along.edges(BARS)
    counts = np.zeros((2, len(edges) - 1), int)
    placed = f"FROM {table} WHERE {along.position} IS NOT NULL"
    for is_met, place, count in space.rows(f"SELECT {condition}, {along.bin(BARS)}, count(*) {placed} GROUP BY ALL"):
        counts[int(is_met), place] = count
    along.dress(axes.xaxis)
    axes.set(yscale="log", ylim=(0.6, max(counts.max(), 4) * 2.5), ylabel="rows")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set_yticks([], minor=True)
    for heights, (name, colour), width in zip(counts, layers, (0.7, 0.5), strict=True):
        if heights.any() and along.labels:
            axes.bar(edges[:-1] + 0.5, heights, width, color=colour, label=name, alpha=0.85)
        elif heights.any():
            axes.stairs(heights, edges, fill=True, baseline=0.1, color=colour, label=name, alpha=0.85)
    return counts
