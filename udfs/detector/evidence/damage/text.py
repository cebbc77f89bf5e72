"""Damage that shows in a text's own form: escapes, lost zeros, and what spreadsheets make of codes."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Ints
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role, name_words
from oddduck.udfs.detector.catalog import all_texts, is_written_freely, rows_matching
from oddduck.udfs.detector.check import Hits
from oddduck.udfs.detector.columns.characters import LETTER, bytes_of, matches
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.decide.ruling import MOST_WRONG
from oddduck.udfs.detector.evidence.damage.check import Damage
from oddduck.udfs.detector.rows import Row, Rows, Sample
from oddduck.udfs.sqlgen.literals import identifier, string

_MONTH = "(Jan|Feb|M[aä]r|Apr|Ma[iy]|Jun|Jul|Aug|Sep|O[ck]t|Nov|De[cz])"
_ZIP_WIDTH = 5


class Harm(Enum):
    ENTITIES = "has HTML entities"
    ESCAPES = "has Unicode escapes"
    FOOTNOTE = "ends in a footnote mark"
    MADE_DATE = "was turned into a date"
    MADE_NUMBER = "was turned into a rounded number"
    LOST_ZEROS = "has lost its leading zeros"


_SIGNS = {
    Harm.ENTITIES: r"^[^<]*&(amp|quot|apos|lt|gt|nbsp|[a-zA-Z](acute|grave|uml)|#\d{2,5}|#x[\da-fA-F]{2,4});[^<]*$",
    Harm.ESCAPES: r"^[^{\[]*\\u[\da-fA-F]{4}",  # JSON may hold these, as HTML may entities
    Harm.FOOTNOTE: rf" {LETTER}+\.?(\[\d\d?\])+$",
    Harm.MADE_DATE: rf"^(\d{{4}}-\d\d-\d\d( 00:00:00)?|\d\d?[-. ]{_MONTH}(-\d\d)?|{_MONTH}[- ]\d\d)$",
    Harm.MADE_NUMBER: r"^\d([.,]\d+)?E\+\d\d$",
}
_MARKS = {Harm.ENTITIES: b"&", Harm.ESCAPES: b"\\u", Harm.FOOTNOTE: b"]", Harm.MADE_NUMBER: b"E+"}


@dataclass(frozen=True, eq=False)
class DamagedText(Damage):
    harm: Harm
    width: int = 0  # of a code with its zeros

    @property
    def claim(self) -> str:
        return self.harm.value

    @property
    def rule(self) -> str:
        return f"regexp_matches(CAST({identifier(self.feature.field)} AS VARCHAR), {string(self._sign)})"

    def damaged(self, rows: Rows) -> Ints:
        return rows_matching(rows, self.feature, self._sign)

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        """Rest a hit on damage in text, but on habit in integers, which cannot hold zeros, as their owner may know."""
        return Grounds(self.basis if self.feature.field.kind is Kind.TEXT else Basis.HABIT)

    def repaired(self, row: Row) -> str | None:
        text = row.text(self.feature) or ""
        if self.harm is Harm.ENTITIES:
            return re.sub(r"&(amp;)*#?\w+;", lambda each: html.unescape(html.unescape(each[0])), text)
        if self.harm is Harm.ESCAPES:
            decoded = re.sub(r"\\u([\da-fA-F]{4})", lambda each: chr(int(each[1], 16)), text)
            return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if self.harm is Harm.FOOTNOTE:
            return re.sub(r"(\[\d\d?\])+$", "", text)
        return text.zfill(self.width) if self.width and self.feature.field.kind is Kind.TEXT else None

    @property
    def _sign(self) -> str:
        return _SIGNS.get(self.harm) or _short_code(self.width)


def text_damage(sample: Sample) -> Iterator[Damage]:
    for feature in sample.features:
        if is_written_freely(feature) and len(texts := all_texts(sample, feature)):
            harms = _harms(texts, feature, is_all=not sample.purpose.for_new_rows and _is_listed(sample, feature))
            yield from (DamagedText(feature, harm) for harm in harms)
            if width := _padded_width(texts):
                yield DamagedText(feature, Harm.LOST_ZEROS, width)
                continue
        if _is_short_zip(sample, feature):
            yield DamagedText(feature, Harm.LOST_ZEROS, _ZIP_WIDTH)


def _is_listed(sample: Sample, feature: Feature) -> bool:
    return getattr(sample.tallies[feature.index], "values", None) is not None


def _harms(texts: pa.Array, feature: Feature, is_all: bool) -> list[Harm]:
    """List the harms that the column has or, unless `texts` are all its values, may have."""
    if not feature.reading.is_hashed:
        return []
    harms = [Harm.ENTITIES, Harm.ESCAPES, Harm.FOOTNOTE]
    some = texts[:1000]
    if matches(some, r"^\S*[A-Za-z]\S*$|^\d{6,}$|^\d{1,3}$").mean() > 1 - MOST_WRONG:  # codes, and not years or notes
        harms += [
            each for each in (Harm.MADE_DATE, Harm.MADE_NUMBER) if matches(some, _SIGNS[each]).mean() < MOST_WRONG
        ]
    if not is_all:
        return harms
    characters = bytes_of(texts)[0].tobytes()
    harms = [each for each in harms if _MARKS.get(each, b"") in characters]  # far quicker than a pattern
    suspects = texts.filter(matches(texts, "|".join(_SIGNS[each] for each in harms))) if harms else texts
    return [each for each in harms if matches(suspects, _SIGNS[each]).any()]


def _short_code(width: int) -> str:
    return rf"^[1-9]\d{{{(width - 1) // 2},{width - 2}}}$"


def _padded_width(texts: pa.Array) -> int:
    """The width of a column's codes, if some are padded to it and shorter ones fit in among those once they are too."""
    padded = texts.filter(pc.starts_with(texts, "0"))
    padded = padded.filter(matches(padded, r"^\d{3,15}$"))
    if len(padded) < 2:
        return 0
    width = int(np.bincount(pc.utf8_length(padded)).argmax())
    is_short = matches(texts, _short_code(width))
    if np.mean(is_short | matches(texts, rf"^\d{{{width}}}$")) < 1 - MOST_WRONG / 3:
        return 0
    known, short = (np.sort(each.cast(pa.int64())) for each in (padded, texts.filter(is_short)))
    return width * bool(not len(short) or np.mean((known[0] <= short) & (short <= known[-1])) > 0.5)


def _is_short_zip(sample: Sample, feature: Feature) -> bool:
    """Whether a column holds American ZIP codes of under five digits, even if no row shows one with its zeros."""
    if not hints_of(feature.name).is_zip or feature.role is not Role.CODE or feature.field.kind is Kind.NUMBER:
        return False
    ordered = sample.ordered(feature)
    is_abroad = any("country" in name_words(each.name) for each in sample.of_role(Role.CATEGORY))
    return not is_abroad and len(ordered) > 0 and ordered[0] < 10_000 <= ordered[len(ordered) // 2] < 100_000
