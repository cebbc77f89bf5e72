"""Values that lie beyond a gap, and fall into place when moved by a century or by a power of ten."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.axes import LATEST_TIME, short_number
from oddduck.udfs.detector.columns.distribution import FEWEST_FOR_SHAPE
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.decide.populations import population_among
from oddduck.udfs.detector.evidence.damage.check import Damage
from oddduck.udfs.detector.rows import Row, Rows, Sample

_YEAR = 365.2425 * SECONDS_PER_DAY
_OFF_POWER = 0.12  # digits, or about a third, by which two medians may miss a power of ten
_UNLIKE_SPREAD = 1.5  # the greater spread over the lesser, on logarithms


@dataclass(frozen=True, eq=False)
class Displaced(Damage):
    bound: float
    is_upper: bool
    shift: int  # that repairs it: in years for a time, else in powers of ten

    @property
    def basis(self) -> Basis:  # type: ignore[override]
        return Basis.DAMAGE if self.feature.role is Role.TIME else Basis.SYMPTOM  # wholesale may be 100 times retail

    @property
    def claim(self) -> str:
        if self.feature.role is Role.TIME:
            return "is in the wrong century"
        return f"is {10 ** abs(self.shift):,} times too {'large' if self.is_upper else 'small'}"

    @property
    def rule(self) -> str:
        wording = self.feature.wording
        beyond = wording.beyond(self.bound, self.is_upper).sql
        others = [wording.compared("<>", each) for each in (*self.feature.placeholders, *self.feature.open_codes)]
        return " AND ".join([beyond, *(wording.compared(*each) for each in self._other_side), *others])

    def damaged(self, rows: Rows) -> Ints:
        values = rows.values[self.feature.index]
        ((_, end),) = self._other_side
        return np.flatnonzero(
            (self.bound < values) & (values < end) if self.is_upper else (end < values) & (values < self.bound)
        )

    def repaired(self, row: Row) -> str | None:
        value, wording = row.value(self.feature), self.feature.wording
        if self.feature.field.kind is Kind.TEXT:  # it would come out in another notation
            return None
        if self.feature.role is Role.TIME:
            moment = np.datetime64(int(value // 1), "s")
            month = moment.astype("M8[M]")
            return wording.castable((month + 12 * self.shift + (moment - month)).astype(float) + value % 1)
        repaired = float(f"{value * 10.0**self.shift:.14g}")
        return wording.castable(repaired) if repaired.is_integer() or self.feature.kind is Kind.NUMBER else None

    @property
    def _other_side(self) -> list[tuple[str, float]]:
        """Where the damage ends: a value that is further out still would not be put right by the same repair."""
        sign = 1 if self.is_upper else -1
        is_time = self.feature.role is Role.TIME
        end = self.bound + sign * abs(self.shift) * _YEAR if is_time else self.bound * 10.0**-self.shift
        return [("<" if self.is_upper else ">", end)]


def displacements(sample: Sample) -> Iterator[Damage]:
    for feature in sample.of_role(Role.TIME, Role.NUMBER):
        ordered = sample.ordered(feature)
        if len(ordered) >= FEWEST_FOR_SHAPE and feature.role is Role.TIME:
            yield from _centuries(feature, ordered)
        elif feature.is_amount and not sample.group:
            yield from _powers_of_ten(sample, feature, ordered[ordered > 0])


def _centuries(feature: Feature, ordered: Floats) -> Iterator[Displaced]:
    """Find dates in the wrong century. Two-digit years put the old into the future, or the recent into the past."""
    gaps = np.diff(ordered)
    place = int(gaps.argmax()) + 1
    early, late, bound = ordered[:place], ordered[place:], (ordered[place - 1] + ordered[place]) / 2
    if gaps[place - 1] < 2 * _YEAR or not np.abs(ordered).max() < LATEST_TIME:
        return
    if late[0] > time.time() + _YEAR:
        if early[0] - 2 * _YEAR <= late[-1] - 100 * _YEAR <= early[-1] and early[-1] <= time.time():
            yield Displaced(feature, bound, True, -100)
        return
    for years in (100, 1900, 2000):
        fits = late[0] - _YEAR <= early[0] + years * _YEAR and early[-1] + years * _YEAR <= late[-1] + _YEAR
        if fits and gaps[place - 1] > 50 * _YEAR:
            yield Displaced(feature, bound, False, years)


def _powers_of_ten(sample: Sample, feature: Feature, positive: Floats) -> Iterator[Displaced]:
    """Find two crowds of one shape, a power of ten apart. The smaller crowd is taken to be the wrong one."""
    few = FEWEST_FOR_SHAPE
    if len(positive) <= 2 * few or positive[-few] < 10 * positive[few]:
        return
    digits = np.log10(positive)
    place = few + int(np.diff(digits[few - 1 : 1 - few]).argmax())
    small, large = (np.quantile(each, [0.25, 0.5, 0.75]) for each in (digits[:place], digits[place:]))
    distance, spreads = large[1] - small[1], sorted([small[2] - small[0], large[2] - large[0]])
    is_apart = digits[place] - digits[place - 1] > spreads[1] / 2 > 0
    is_alike = spreads[1] < _UNLIKE_SPREAD * spreads[0] and abs(distance - round(distance)) < _OFF_POWER < distance
    # Whole numbers that were multiplied end in 0. Codes of two lengths do not.
    are_codes = feature.decimals == 0 and np.mean(positive[place:] % 10 == 0) < 0.5
    if (
        is_apart
        and is_alike
        and not are_codes
        and min(len(np.unique(each)) for each in np.split(positive, [place])) > few / 3
    ):
        is_upper = 2 * place >= len(positive)
        bound = short_number(positive[place - 1], positive[place])
        found = Displaced(feature, bound, is_upper, round(-distance if is_upper else distance))
        is_odd = np.isin(np.arange(sample.count), found.damaged(sample))
        if not population_among(sample, is_odd, sample.of_role(Role.NUMBER)):
            yield found
