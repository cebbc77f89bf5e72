"""The distribution of scores."""

from typing import Any

from oddduck.connection.workspace import Workspace
from oddduck.reporting.dimensions import histogram, scale
from oddduck.reporting.style import ODD, OTHERS, Picture, add_legend, canvas, count_axis, figure_text
from oddduck.udfs.detector.check import FLAG_SCORE
from oddduck.udfs.errors import OddduckError

_BINS = 70


def result_types(space: Workspace, result: str, *also_needed: str) -> dict[str, str]:
    types = space.types(result)
    for name in ("outlier_score", *also_needed):
        if name not in types:
            raise OddduckError(f"This has no {name}. Pass the result of outliers, or of a function like it.")
    return types


def draw_scores(space: Workspace, result: str) -> Picture:
    types = result_types(space, result)
    flag = "coalesce(is_outlier, false)" if "is_outlier" in types else "false"
    [(finite, infinite, lowest_flagged, highest_unflagged)] = space.rows(
        f"""SELECT count(*) FILTER (isfinite(outlier_score)), count(*) FILTER (isinf(outlier_score)),
            min(outlier_score) FILTER ({flag} AND isfinite(outlier_score)),
            max(outlier_score) FILTER (NOT {flag})
        FROM {result}"""
    )
    with canvas(height=3.0) as (picture, axes):
        if not finite:
            axes.set_axis_off()
            axes.text(0.5, 0.5, "No row has a finite score.", ha="center", transform=axes.transAxes)
            return picture
        along = scale(space, result, "outlier_score", "outlier_score::DOUBLE")
        edges, counts = histogram(space, result, along, _BINS, flag)
        along.dress(axes, "x")
        count_axis(axes, counts.sum(axis=0).max())
        for heights, name, colour in zip(counts, ("not flagged", "flagged"), (OTHERS, ODD), strict=True):
            if heights.any():
                shown = f"{name if flag != 'false' else 'rows'} ({heights.sum():,})"
                axes.stairs(heights, edges, fill=True, baseline=0.1, color=colour, label=shown)
        if lowest_flagged is not None:
            # A quota, or a function that has no bar of its own, sets the flags elsewhere.
            is_bar = "outlier_details" in types and (highest_unflagged or 0) <= FLAG_SCORE < lowest_flagged
            at, words = (FLAG_SCORE, "flagged above") if is_bar else (lowest_flagged, "lowest flagged score")
            style: dict[str, Any] = {"color": ODD, "linestyle": (0, (3, 3)), "linewidth": 1}
            axes.axvline(at / along.unit, label=f"{words} {figure_text(at)}", **style)
        if infinite:
            axes.set_xlabel(f"{axes.get_xlabel()} ({infinite:,} more at infinity)")
        add_legend(picture)
    return picture
