"""Finds the level of a series, apart from its trend and cycles, by running medians of three widths."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.series.cycles import DAY
from oddduck.udfs.series.kernels import WIDEST_REACH
from oddduck.udfs.series.ragged import Ragged

NEAR_REACH = 3
# The far level passes over an incident of ten days, within these numbers of readings. What lasts longer is a shift.
_LONGEST_INCIDENT = 10 * DAY
_FAR_REACH = (45, 240)
_INCIDENT_APART = 5  # times the usual distance between the middle level and the far one, or the readings


@dataclass(frozen=True)
class Levels:
    """Running medians. Each passes over a stretch that is shorter than its reach, and follows a longer one."""

    near: Floats
    middle: Floats
    far: Floats


def find_levels(series: Ragged, steps: Floats, rest: Floats) -> Levels:
    middle_reach = np.clip(series.lengths // 4, 1, WIDEST_REACH)
    far_reach = np.minimum(np.clip(_LONGEST_INCIDENT / steps, *_FAR_REACH).astype(np.int64), series.lengths // 3)
    near = series.running_median(rest, NEAR_REACH)
    middle = series.running_median(rest, middle_reach)
    far = series.running_median(middle, far_reach)
    # Even a median gives way a little to a long incident, so take it again without those.
    apart = np.abs(middle - far)
    usual = np.maximum(series.quantile(apart, 0.75), series.quantile(np.abs(rest - middle), 0.5))
    is_incident = apart > series.each(_INCIDENT_APART * usual)
    courses = [middle.copy()]
    if is_incident.any():
        courses.append(_bridged(series, middle, far, is_incident))
        far = series.running_median(courses[-1], far_reach)
    for level, reach in ((far, far_reach), (middle, middle_reach)):
        for end, inwards in ((series.firsts, 1), (series.lasts, -1)):
            zone = Ragged.of_lengths(reach)
            at = zone.each(end) + inwards * zone.places
            onwards = np.maximum(1 - zone.places / zone.each(middle_reach), 0)
            for course in courses:
                # A full window lies one reach inside the end. From there the level may go on as it came.
                inner, further = course[end + inwards * middle_reach], course[end + inwards * 2 * middle_reach]
                limit = zone.each(inner) + onwards * zone.each(inner - further)
                _yield_to(level, at, near, _between(limit, level[at], zone.each(near[end])))
            # Or it may come back to where it was, if only for a reading or two.
            before = zone.each(level[end + inwards * reach])
            _yield_to(level, at, near, before)
            _yield_to(level, at, rest, np.where(zone.places < NEAR_REACH, before, level[at]))
    return Levels(near, middle, far)


def _bridged(series: Ragged, middle: Floats, far: Floats, is_incident: Bools) -> Floats:
    """The middle level, with a straight line across each incident."""
    at = np.flatnonzero(is_incident)
    incidents = Ragged.of_runs((np.diff(at, prepend=-2) > 1) | (series.places[at] == 0))
    first, last = at[incidents.firsts], at[incidents.lasts]
    owners = series.owners[first]
    # The middle level is bent for a reach on either side.
    before, after = first - WIDEST_REACH, last + WIDEST_REACH
    calm = np.where(is_incident, far, middle)
    start, end = calm[np.maximum(before, series.firsts[owners])], calm[np.minimum(after, series.lasts[owners])]
    share = (at - incidents.each(before)) / incidents.each(after - before)
    calm[at] = incidents.each(start) + share * incidents.each(end - start)
    return calm


def _yield_to(level: Floats, at: Ints, nearer: Floats, limit: Floats) -> None:
    """Move a level towards a nearer one, as far as `limit`, since a window that an end cuts short lags behind."""
    level[at] = _between(nearer[at], level[at], limit)


def _between(values: Floats, one: Floats, other: Floats) -> Floats:
    return np.clip(values, np.minimum(one, other), np.maximum(one, other))
