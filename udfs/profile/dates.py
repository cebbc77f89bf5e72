"""Reads dates and times in text, and finds the notation in which a column writes them."""

import re
from collections import Counter
from contextlib import suppress
from datetime import date
from enum import Enum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Column, Field, Kind, kind_of
from oddduck.udfs.columns.evaluate import evaluated
from oddduck.udfs.profile.patterns import regex
from oddduck.udfs.profile.verdict import LEAST_PROOF, Verdict

DATE_LIKE = r"^ *(\d{1,4}[-/. 年]\w{1,9}[-/. 月]\d|[A-Za-z]{3,9} \d\d?,? \d|-?\d+:\d\d)"
_MONTH = r"(0?[1-9]|1[0-2])"
_PARTS = {
    "%d.%m.%y": r"[0-3]\d[.][01]\d[.]\d\d",  # 1.2.10 is a version
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%m": _MONTH,
    "%d": r"(0?[1-9]|[12]\d|3[01])",
    "%b": r"[A-Za-z]{3}",
    "%B": r"[A-Za-z]{3,9}",
    ".": "[.]",
    ",": ",?",
}
_CLOCK = r"\d\d?:\d\d(:\d\d([.]\d+)?)?"
_ZONE = r"(Z| UTC|[-+]\d\d(:?\d\d)?)"
_SECONDS = r":[0-5]\d([.]\d+)?"
_CLOCK_FORMATS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_STRICT_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.]\d{1,6})?)?)?$"
_EITHER_ORDER = "%[dm][-/]%[dm]"
# What is counted of a notation's values: the formats for which it matters, and its pattern.
_TRAITS = {
    "either order": (_EITHER_ORDER, rf"^ *{_MONTH}[-/]{_MONTH}[-/]"),
    "same in both": (_EITHER_ORDER, "^ *(" + "|".join(f"0?{n}[-/]0?{n}" for n in range(1, 13)) + ")[-/]"),
    "clock": ("", ":"),
    "nanoseconds": ("%Y-%m-%d$", r"[.]\d{6}0*[1-9]"),
    "in UTC": (".*%z", r"(Z|UTC|[+]00(:?00)?) *$"),
}
_ENOUGH_PROOFS = 5  # in a column of any length: a fortnight of readings has few days past the twelfth


def last_short_year() -> int:
    """The latest that two digits stand for. Tables hold dates of birth far more often than plans for long ahead."""
    return date.today().year + 10


class DateNotation(Enum):
    """How dates or times are written, as strptime's format. A time of day may follow a date. Models store the names."""

    ISO = "%Y-%m-%d"
    ISO_WITH_ZONE = "%Y-%m-%d%z"
    ISO_WITH_HALF_DAYS = "%Y-%m-%d%p"
    YEAR_FIRST = "%Y/%m/%d"
    YEAR_FIRST_WITH_DOTS = "%Y.%m.%d"
    YEAR_FIRST_WITH_KANJI = "%Y年%m月%d日"
    DAY_FIRST = "%d/%m/%Y"
    MONTH_FIRST = "%m/%d/%Y"
    DAY_FIRST_WITH_DASHES = "%d-%m-%Y"
    MONTH_FIRST_WITH_DASHES = "%m-%d-%Y"
    DAY_FIRST_WITH_DOTS = "%d.%m.%Y"
    SHORT_MONTH_WITH_DASHES = "%d-%b-%Y"
    SHORT_MONTH = "%d %b %Y"
    FULL_MONTH = "%d %B %Y"
    SHORT_MONTH_FIRST = "%b %d, %Y"
    FULL_MONTH_FIRST = "%B %d, %Y"
    DAY_FIRST_SHORT_YEAR = "%d/%m/%y"
    MONTH_FIRST_SHORT_YEAR = "%m/%d/%y"
    DAY_FIRST_WITH_DASHES_SHORT_YEAR = "%d-%m-%y"
    MONTH_FIRST_WITH_DASHES_SHORT_YEAR = "%m-%d-%y"
    DAY_FIRST_WITH_DOTS_SHORT_YEAR = "%d.%m.%y"
    SHORT_MONTH_WITH_DASHES_SHORT_YEAR = "%d-%b-%y"
    TIME = "%H:%M"
    INTERVAL = "%H:%M:%S"  # of any number of hours

    @property
    def sql_type(self) -> str:
        return self.name if self.value.startswith("%H") else "TIMESTAMP"

    @cached_property
    def ways(self) -> dict[str, "DateNotation"]:
        """The day-first and the month-first form of this notation, if it has both."""
        if not re.match(_EITHER_ORDER, self.value):
            return {}
        mark, rest = self.value[2], self.value[5:]
        return {"day-first": DateNotation(f"%d{mark}%m{rest}"), "month-first": DateNotation(f"%m{mark}%d{rest}")}

    @cached_property
    def pattern(self) -> str:
        day = re.sub("|".join(map(re.escape, _PARTS)), lambda part: _PARTS[part[0]], re.sub("%[zp]", "", self.value))
        whole = {
            "ISO": f"{day}([T ]{_CLOCK})?",
            "ISO_WITH_ZONE": f"{day}[T ]{_CLOCK}{_ZONE}",
            "TIME": rf"([01]?\d|2[0-3]):[0-5]\d({_SECONDS})?",
            "INTERVAL": rf"-?\d{{1,7}}:[0-5]\d{_SECONDS}",
        }.get(self.name, f"{day}(,? {_CLOCK}( [AaPp][Mm])?)?")
        return f"^ *{whole} *$"

    def sql(self, text: str) -> str:
        """The value that the expression `text` holds, or NULL. DuckDB alone would take 1-2-3 for a date."""
        if self is DateNotation.ISO_WITH_ZONE:
            read = f"make_timestamp(epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)))"  # in UTC
        elif self is DateNotation.ISO or self.sql_type != "TIMESTAMP":
            read = f"TRY_CAST({text} AS {self.sql_type})"
        else:
            read = self._parsed(text)
        return f"CASE WHEN regexp_matches({text}, {regex(self.pattern)}) THEN {read} END"

    def _parsed(self, text: str) -> str:
        day = self.value.replace(",", "").removesuffix("%p")
        days = dict.fromkeys([day, day.replace("%B", "%b")])
        formats = ", ".join(f"'{day}{clock}'" for day in days for clock in _CLOCK_FORMATS)
        read = f"try_strptime(replace({text}, ',', ''), [{formats}])"
        if "%y" in day:  # strptime's two-digit years end in 2068
            return f"CASE WHEN year({read}) > {last_short_year()} THEN {read} - INTERVAL 100 YEAR ELSE {read} END"
        return read

    def read(self, column: Column) -> Floats:
        """Seconds, since 1970 in UTC for a date; NaN where there is no value."""
        indices, texts = column.distinct_texts()
        return np.append(self._seconds(texts), np.nan)[indices]

    def _seconds(self, texts: pa.Array) -> Floats:
        if self is DateNotation.INTERVAL:
            return evaluated(f"epoch_us({self.sql('value')}) / 1e6", texts).to_numpy(zero_copy_only=False)
        field = Field("value", self.sql_type)
        # Arrow reads the commonest form as DuckDB does, without a query for each chunk.
        if self is DateNotation.ISO and pc.match_substring_regex(texts, _STRICT_ISO).false_count == 0:
            with suppress(pa.ArrowInvalid):  # February 30
                return Column(field, texts.cast(pa.timestamp("us"))).numbers()
        return Column(field, evaluated(self.sql("value"), texts)).numbers()

    def typed(self, seconds: Floats) -> pa.Array:
        """What `sql` gives for the texts that `read` gives these numbers for. An interval comes as text."""
        microseconds = pa.array(np.round(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False)
        if self is DateNotation.INTERVAL:
            return evaluated("to_microseconds(value)::VARCHAR", microseconds)
        return microseconds.view(pa.time64("us") if self is DateNotation.TIME else pa.timestamp("us"))


# Texts that agree in all of these are alike to a DateTally.
TRAITS = (*(notation.pattern for notation in DateNotation), *(pattern for _, pattern in _TRAITS.values()))


class DateTally:
    """Counts the ways in which a text column's values could be dates or times."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[DateNotation, str]] = Counter()
        self._examples: dict[DateNotation, str] = {}

    def add(self, distinct: pa.Array, counts: pa.Array) -> None:
        is_date_like = pc.match_substring_regex(distinct, DATE_LIKE)
        if not is_date_like.true_count:
            return
        distinct, counts = distinct.filter(is_date_like), counts.filter(is_date_like)
        for notation in DateNotation:
            fits = pc.match_substring_regex(distinct, notation.pattern)
            if not fits.true_count:
                continue
            self._note(notation, distinct.filter(fits), counts.filter(fits))
            if notation is DateNotation.ISO:  # the usual case, which spares the search for the others
                distinct, counts = distinct.filter(pc.invert(fits)), counts.filter(pc.invert(fits))
                if not len(distinct):
                    return

    def _note(self, notation: DateNotation, texts: pa.Array, counts: pa.Array) -> None:
        self._counts[notation, ""] += pc.sum(counts).as_py()
        has = {}
        for trait, (formats, pattern) in _TRAITS.items():
            if re.match(formats, notation.value):
                has[trait] = pc.match_substring_regex(texts, pattern)
                self._counts[notation, trait] += pc.sum(counts.filter(has[trait]), min_count=0).as_py()
        if notation.ways and (open_to_doubt := pc.and_not(has["either order"], has["same in both"])).true_count:
            example = pc.min(texts.filter(open_to_doubt)).as_py()
            self._examples[notation] = min(example, self._examples.get(notation, example))

    def count(self, notation: DateNotation, trait: str = "") -> int:
        """The values that have this form, and this trait if one is named."""
        return self._counts[notation, trait]

    def merge(self, other: "DateTally") -> None:
        self._counts.update(other._counts)
        for notation, example in other._examples.items():
            self._examples[notation] = min(example, self._examples.get(notation, example))

    def verdict(self, present: int) -> Verdict[DateNotation] | None:
        """How to read the values, or None unless most of those `present` are dates or times of one form."""
        notation = max(DateNotation, key=self.count)
        readable = self.count(notation)
        if 2 * readable <= present:
            return None
        kind = kind_of(notation.sql_type) if 2 * self.count(notation, "clock") > readable else Kind.DATE
        proofs = {way: self.count(each) - self.count(each, "either order") for way, each in notation.ways.items()}
        lead = max(proofs.values(), default=0) - min(proofs.values(), default=0)
        is_proven = lead >= min(LEAST_PROOF * readable, _ENOUGH_PROOFS)
        doubt = None if is_proven or not proofs else self._examples.get(notation)
        shown = [way for way, count in proofs.items() if count]
        proven = max(proofs, key=proofs.__getitem__) if is_proven else None
        return Verdict(None if doubt else notation, kind, readable, notation.ways, shown, proven, doubt)
