"""What the sorted values of a column show of its shape."""

from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats, Ints

FEWEST_FOR_SHAPE = 30
_STRAY_SHARE = 0.01  # so few values may break a pattern without changing the column's role
_MOST_DECIMALS = 6
_DOUBLE_NOISE = 1e-13  # of a value's size; a file may hold only its first 15 digits
_FEWEST_FOR_BELL = 15  # different values
_PEAKED = 0.42  # the quartiles' share of the range: 0.51 in a flat column, 0.29 in a normal one
_WIDEST_GAP = 0.1  # of the central range; codes come in blocks
_FEWEST_FOR_NUMBERING, _LEAST_DENSITY = 400, 0.3  # different values, and their share of the range
_ROUGH = 3.0  # times the differences between neighbouring counts that chance gives


def were_singles(values: Floats) -> bool:
    """Whether every value was once a FLOAT, whatever type holds it now. Its digits past the seventh are noise."""
    return bool(np.allclose(values, values.astype(np.float32), rtol=_DOUBLE_NOISE, atol=0, equal_nan=True))


class Distribution:
    def __init__(self, ordered: Floats) -> None:
        self.ordered = ordered
        self.count = len(ordered)
        is_first = np.ones(self.count + 1, bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:-1])
        starts = np.flatnonzero(is_first)
        self.distinct: Floats = ordered[starts[:-1]]
        self.copies: Ints = starts[1:] - starts[:-1]

    def quantile(self, share: float) -> float:
        return self.ordered.item(round(share * (self.count - 1)))

    def share_of(self, value: float) -> float:
        return int(np.diff(np.searchsorted(self.ordered, [value, np.nextafter(value, np.inf)]))[0]) / max(self.count, 1)

    @cached_property
    def strays(self) -> int:
        return int(_STRAY_SHARE * self.count + 0.9) * (self.count >= FEWEST_FOR_SHAPE)

    def lies_within(self, low: float, high: float) -> bool:
        """Whether all values but a few strays lie between two bounds."""
        return bool(low <= self.ordered[self.strays] and self.ordered[-1 - self.strays] <= high)

    @cached_property
    def mode(self) -> int:
        """The commonest value's place in `distinct`."""
        return int(self.copies.argmax())

    @cached_property
    def decimals(self) -> int | None:
        """The fewest decimals that write every value; None if the values are not rounded."""
        for decimals in range(_MOST_DECIMALS + 1):
            # Most columns fail at a glance.
            if all((part.round(decimals) == part).all() for part in (self.distinct[:8], self.distinct)):
                return decimals
        return None

    @cached_property
    def step(self) -> float:
        """The usual distance between neighbouring values."""
        if len(self.distinct) <= 2:  # there is none, so their size stands in
            return max((abs(self.distinct.item(self.mode)) or float(np.abs(self.distinct).max()) or 10) / 10, 1e-305)
        half_steps = np.diff(self.distinct / 2)  # halves cannot overflow
        if 2 * self.copies[self.mode] > self.count:
            half_step = half_steps[max(self.mode - 1, 0) : self.mode + 1].min()
        else:
            half_step = np.partition(half_steps, len(half_steps) // 4)[len(half_steps) // 4]
        return min(max(2 * float(half_step), 1e-305), 1e305)

    @cached_property
    def is_bell_shaped(self) -> bool:
        """Whether values gather smoothly around a usual size, as measurements do. Codes are flat or uneven."""
        if len(self.distinct) < _FEWEST_FOR_BELL:
            return False
        least, quartile, upper_quartile, most = map(self.quantile, (0.01, 0.25, 0.75, 0.99))
        values, copies = self._central
        if len(values) < _FEWEST_FOR_BELL or upper_quartile - quartile > _PEAKED * (most - least):
            return False
        return bool(np.diff(values).max() < _WIDEST_GAP * (values[-1] - values[0])) and not _are_rough(copies)

    @cached_property
    def is_numbering(self) -> bool:
        """Whether whole numbers were handed out, as to routes: most are in use, and some far more than others."""
        if not _FEWEST_FOR_NUMBERING <= len(self.distinct) <= self.count / 3:
            return False
        values, copies = self._central
        is_dense = len(values) >= max(_LEAST_DENSITY * (values[-1] - values[0]), _FEWEST_FOR_NUMBERING / 2)
        return is_dense and _are_rough(copies[(values % 2 == 1) & (values % 5 != 0)])  # people favour round amounts

    @cached_property
    def _central(self) -> tuple[Floats, Ints]:
        """The values without the outer tenths of the rows, with their copies."""
        is_central = (self.distinct >= self.quantile(0.1)) & (self.distinct <= self.quantile(0.9))
        return self.distinct[is_central], self.copies[is_central]


def _are_rough(copies: Ints) -> bool:
    """Whether neighbouring counts differ by more than chance. Second differences ignore an even slope."""
    return len(copies) > 2 and bool(np.median(np.diff(copies, 2) ** 2 / (3.0 * copies[1:-1])) > _ROUGH)
