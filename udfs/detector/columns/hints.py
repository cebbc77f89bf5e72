"""What a column's name suggests. The values have the last word."""

import re
from functools import lru_cache
from typing import NamedTuple

from oddduck.udfs.columns.roles import name_words

# Each pattern is searched for in the name's words, joined by spaces.
_CALENDAR_RANGES = {
    "day of (the )?year|doy$|dayofyear$|yday$": (0, 366),
    "day of (the )?week|(weekday|dow|dayofweek|isodow|wday)$": (0, 7),
    "day of |(day|dom)$": (0, 31),
    "month of |(month|mon|mnth)$": (0, 12),
    "hour of |(hour|hr)$": (0, 24),
    "(quarter|qtr)$": (1, 4),
    "week of |week$": (0, 53),
    "minute$": (0, 59),
}
_CODE = (
    r"(\w*(code|zip|num|number|nbr|district)|\w{2,}[^abcilmpruvo\W]id|cd|no|nr|ref|reference|index|ticket|invoice"
    r"|transaction|account|phone|fips|isbn|ean|upc|sic|naics|sku|type|status|category|class|kind|port|industry|course"
    r"|store|region|precinct|ward|tract|department|dept|channel|group)( \d)?$"
    r"|^(block|lot|idx|row|(column|unnamed) \d+)$"
)
_END = r"\w?max(imum)?|high(er|est)?|upper|to|until|till|thr(ough|u)|end\w*|expir\w+|(check)?out|finish\w*|stop"


class Hints(NamedTuple):
    is_angle: bool
    is_clock: bool
    is_code: bool
    is_key: bool
    is_zip: bool
    is_year: bool
    is_start: bool  # of a period or a range
    is_end: bool
    is_total: bool  # that may be a running one
    is_signed: bool  # 0 is neither its bound nor a stand-in
    is_optional: bool  # an amount that is often truly 0
    is_size: bool  # an amount that every thing has
    is_personal: bool
    degrees: int  # 90 for a latitude, 180 for a longitude, else 0
    legal: tuple[int, int] | None  # the least and greatest value of a part of a date


@lru_cache(maxsize=4096)
def hints_of(name: str) -> Hints:
    """Read the hints in a column's name.

    >>> hints_of("day_of_week").legal, hints_of("orders_per_day").legal
    ((0, 7), None)
    """
    words = " ".join(name_words(name))

    def has(pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})\b", words))

    is_rate = has("per|count|n|total|last|this|next|a")  # as in orders_per_day
    is_count = is_rate or has(r"(num|number|no|nr) \w+|of|in|by")
    return Hints(
        is_angle=has("dir|direction|angle|heading|bearing|azimuth|hue|aspect"),
        is_clock=has("time|hhmm|clock"),
        is_code=has(_CODE) and not is_count,
        is_key=has("id|key|uuid|guid|pk"),
        is_zip=has(r"zip\w*"),
        is_year=has("(year|yr)( ?id)?$|^(year|yr)") and not is_rate,
        is_start=has(r"from|since|start\w*|begin\w*|in|\w?min(imum)?|low(er|est)?"),
        is_end=has(_END),
        is_total=has(r"total\w*|cum\w*|running|ytd|odometer|meter"),
        is_signed=has(r"elev\w*|alt|altitude|temp\w*|change|delta|diff\w*|growth|balance|profit|margin|delay|offset"),
        is_optional=has(
            r"(fee|tip|toll|tax|discount|bonus|refund|(sur)?charge|fine|extra|incentive|interest|commission)e?s?"
            r"|penalty|shipping|postage|overtime|other|rain\w*|precip\w*|prcp|snow\w*|gain|loss"
        ),
        is_size=has(r"price|cost|salary|weight|mass|height|length|width|area|size|sq ?ft|runtime"),
        is_personal=has(r"\w*name|e ?mail|phone|address|patient|customer|client|user|employee|member|person|owner"),
        degrees=90 * has("lat|latitude") or 180 * has("lon|long|lng|longitude"),
        legal=None if is_rate else next((span for each, span in _CALENDAR_RANGES.items() if has(each)), None),
    )
