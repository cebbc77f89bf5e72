"""Words for the readings that one is compared with, and for what they have."""

import math

import numpy as np

from oddduck.udfs.series.cycles import CYCLES, DAY

_WEEKDAYS = ("Thursdays", "Fridays", "Saturdays", "Sundays", "Mondays", "Tuesdays", "Wednesdays")  # 1970 began on one


def moment_text(time: float, step: float) -> str:
    """Write a time as a date or, in a series with steps of under a day, to the minute.

    >>> moment_text(1644364800, DAY), moment_text(1644364800, 60)
    ('2022-02-09', '2022-02-09 00:00')
    """
    return str(np.datetime64(int(time), "s").astype("M8[D]" if step >= DAY else "M8[m]")).replace("T", " ")


def peers_text(time: float, step: float, cycles: int, noun: str = "readings") -> str:
    """Name the readings that one is compared with, going by the cycles that its series follows.

    >>> peers_text(1644364800, DAY, 0b10), peers_text(1644364800, 3600, 0b1)
    ('Wednesdays around 2022-02-09', 'readings at 00:00 around 2022-02-09')
    """
    followed = {cycle.name for index, cycle in enumerate(CYCLES) if cycles >> index & 1}
    if not followed:
        return f"{noun} around {moment_text(time, step)}"
    date, clock = moment_text(time, 0).split()
    peers = _WEEKDAYS[int(time // DAY) % 7] if "week" in followed else noun
    if step < DAY:
        peers += f" at {clock}"
    if "month" in followed:
        peers += " at this point of the month"
    if "year" in followed:
        peers += " at this time of year"
    return f"{peers} around {date}"


def band(low: float, high: float, value: float, decimals: int | None = None) -> tuple[float, float]:
    """Round outwards, as coarsely as suits the band's width, and no further than leaves `value` outside.

    >>> band(1861.3, 2187.9, 190), band(1861.3, 2187.9, 1860), band(0.32, 2.7, 9, decimals=0)
    ((1850.0, 2200.0), (1861.0, 2188.0), (0.0, 3.0))
    """
    width = max(high - low, abs(high) * 1e-9, 1e-300)
    if not math.isfinite(width):
        return low, high
    power = 10.0 ** math.floor(math.log10(width))
    for unit in (power / 2 if width >= 3 * power else power / 10, power / 10, power / 100):
        unit = unit if decimals is None else max(unit, 10.0**-decimals)
        ends = math.floor(low / unit + 1e-9) * unit, math.ceil(high / unit - 1e-9) * unit
        if not ends[0] <= value <= ends[1]:
            break
    return float(f"{ends[0]:.12g}"), float(f"{ends[1]:.12g}")


def band_text(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def amount_text(value: float, digits: int = 12) -> str:
    """Write an amount with thousands separators, to `digits` significant digits or with all of its whole part.

    >>> amount_text(1850.0), amount_text(0.123456, 3), amount_text(12345.6, 3)
    ('1,850', '0.123', '12,346')
    """
    return f"{value + 0:,.0f}" if 10**digits <= abs(value) * 10 < 1e16 else f"{value + 0:,.{digits}g}"
