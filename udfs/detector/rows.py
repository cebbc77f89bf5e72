"""Rows as checks see them: a batch, the sample, and a single row that is being described."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, read_only
from oddduck.udfs.columns.column import EXACT_INTEGERS, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.reading import Texts
from oddduck.udfs.detector.columns.wording import Condition, all_of
from oddduck.udfs.profile.tally import Tally

Result = TypeVar("Result")


class Rows:
    """Some rows, by column. Each list holds a read-only array for each feature, with NaN for NULL."""

    def __init__(
        self,
        features: Sequence[Feature],
        raw: Sequence[Floats],
        texts: Callable[[int], Texts],
        infinite: Sequence[int] = (),
        sizes: Sequence[float] = (),
    ) -> None:
        """Wrap the columns as read. `infinite` lists the features that may hold an infinity."""
        self.features = features
        self.raw = raw  # as read
        self.values = list(map(_without_stand_ins, features, raw))  # placeholders and infinities are NULL here
        self.infinite = [features[index] for index in infinite]
        for index in infinite:
            self.values[index] = read_only(np.where(np.isinf(raw[index]), np.nan, self.values[index]))
        self.count = len(raw[0]) if raw else 0
        # No value of a column is larger, and none is NULL, unless this is NaN. It spares some checks their work.
        self.sizes = [*sizes, *[np.nan] * (len(raw) - len(sizes))]
        self._texts = texts
        self._memo: dict[Hashable, Any] = {}

    def memo(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Compute something once for these rows, however many checks or steps need it."""
        found = self._memo.get(key)
        if found is None:
            found = self._memo[key] = compute()
        return found

    def texts(self, feature: Feature) -> Texts:
        """A column's texts. The sample has only those of text columns read as labels, each cut to 200 characters."""
        return self.memo(("texts", feature.index), lambda: self._texts(feature.index))

    def levels(self, feature: Feature, is_logarithmic: bool | None = None) -> Floats:
        """A column's levels, by default on the scale that it is judged on. Do not write to the result."""
        bends = feature.scale.is_heavy if is_logarithmic is None else is_logarithmic
        return self.memo((feature.index, bends), lambda: feature.scale.levels(self.values[feature.index], bends))

    def magnitudes(self, feature: Feature, is_logarithmic: bool | None = None) -> Floats:
        """The levels, with NaN for the column's common value."""
        levels, values = self.levels(feature, is_logarithmic), self.values[feature.index]
        if feature.common != feature.common:
            return levels
        return self.memo((feature, is_logarithmic), lambda: np.where(values == feature.common, np.nan, levels))

    def without(self, cells: Mapping[Feature, Bools]) -> Self:
        """These rows, with NULL in some cells."""
        if not cells:
            return self
        screened = copy.copy(self)
        screened.values, screened._memo = list(self.values), {}
        for feature, is_hidden in cells.items():
            screened.values[feature.index] = read_only(np.where(is_hidden, np.nan, self.values[feature.index]))
        return screened


@dataclass(frozen=True)
class Purpose:
    """What the caller wants of a detector."""

    for_new_rows: bool = False  # it will be stored
    time_column: str | None = None  # a feature's name


class Sample(Rows):
    """Rows in a random order that follows from their values, so that any first few are a fair sample too."""

    def __init__(
        self,
        features: Sequence[Feature],
        raw: Sequence[Floats],
        texts: Callable[[int], Texts],
        population: int,
        purpose: Purpose,
        tallies: Sequence[Tally | None],
        group: Feature | None,
    ) -> None:
        super().__init__(features, raw, texts)
        self.population = population  # the number of rows that it stands for
        self.purpose = purpose
        self.tallies = tallies  # each feature's, over all `per` groups; None for the group
        self.group = group  # where many `per` groups share the detector: each row's, within which to judge it

    @property
    def is_whole(self) -> bool:
        return self.count == self.population

    @property
    def share_of_table(self) -> float:
        """The share of the table that it stands for. A `per` group gets only that share of any allowance of memory."""
        return self.population / max([self.population, 1, *(tally.present for tally in self.tallies if tally)])

    def first(self, count: int) -> Rows:
        """A smaller sample."""

        def cut() -> Rows:
            rows = Rows(self.features, [each[:count] for each in self.raw], self._texts)
            rows.values = [each[:count] for each in self.values]
            return rows

        return self if count >= self.count else self.memo(("first", count), cut)

    def label(self, feature: Feature, code: float) -> str | None:
        """The text of a label that the sample has."""
        if code != code:
            return None
        if not feature.reading.is_hashed or (feature.field.kind is Kind.INTEGER and abs(code) < 2**31):
            return feature.wording.text(code, 17)
        texts = self.texts(feature)
        return texts.distinct[texts.indices[(self.raw[feature.index] == code).argmax()]].as_py()

    def distinct_count(self, feature: Feature) -> int:
        ordered = self.ordered(feature)
        return self.memo(
            ("distinct", feature.index), lambda: int(np.count_nonzero(np.diff(ordered))) + bool(len(ordered))
        )

    def of_role(self, *roles: Role) -> list[Feature]:
        """The columns that vary and have one of these roles."""
        varying = (each for each in self.features if not each.is_constant and each is not self.group)
        return [each for each in varying if each.role in roles]

    def ordered(self, feature: Feature) -> Floats:
        """The values, sorted and without NULLs."""
        return self.memo(("ordered", feature.index), lambda: sorted_values(self.values[feature.index]))


@dataclass(slots=True)
class Row:
    """One of some rows, as a reason speaks of it."""

    rows: Rows
    place: int
    is_new: bool  # it is judged by a stored model
    group: Condition | None  # selects its `per` group, if it is judged within one
    is_flagged: bool = False
    is_sampled: bool = False  # the model knows only a sample of its training rows, as one of format 1 does
    _quoted: dict[Feature, str] = field(default_factory=dict)

    def value(self, feature: Feature) -> float:
        """The cell's value as read, even if that is a placeholder."""
        return self.rows.raw[feature.index].item(self.place)

    def text(self, feature: Feature) -> str | None:
        """The cell as the source has it."""
        if feature.is_own_text and abs(value := self.value(feature)) < EXACT_INTEGERS:  # far quicker than Arrow
            return repr(value + 0.0).removesuffix(".0")
        texts = self.rows.texts(feature)
        index = texts.indices.item(self.place)
        if index < 0:
            return None
        text = texts.distinct[index].as_py()
        return text.removesuffix(".000000") if feature.field.kind is Kind.TIME else text

    def quoted(self, feature: Feature) -> str:
        if feature not in self._quoted:
            self._quoted[feature] = feature.wording.quoted(self.text(feature))
        return self._quoted[feature]

    def says(self, feature: Feature) -> str:
        """How a clause opens: "temp is 13"."""
        return f"{feature.name} is {self.quoted(feature)}"

    def instance(self, feature: Feature) -> str:
        """How a narrow key names this cell's value; nothing for a secret, whose whole finding is then accepted."""
        text = self.text(feature)
        if feature.is_secret:
            return ""
        return "is NULL" if text is None else f"= '{text}'" if feature.field.kind is Kind.TEXT else f"= {text}"

    def peer_group(self, *conditions: Condition) -> Condition:
        """Join some conditions with that of the `per` group, which all peers share."""
        return all_of([self.group, *conditions] if self.group else conditions)

    def others(self, count: int, noun: str = "rows") -> str:
        """Count what a row is compared with, as in "500 other rows"."""
        return f"{count:,} {'training' if self.is_new else 'other'} {noun}"

    def peers(self, count: int, among: Condition, others_flagged: bool = False) -> str:
        """Name a row's peers, as in "the other 500 rows with month = 6"."""
        noun = "row" if count == 1 else "rows"
        if self.is_new:
            named = f"the {count:,} sampled training {noun}" if self.is_sampled else f"the {count:,} training {noun}"
        else:
            named = f"the other {count:,} {noun}"
        if among.words:
            named += f" with {among.words}"
        return f"{named} (flagged ones aside)" if others_flagged else named


def sorted_values(values: Floats) -> Floats:
    return np.sort(values[values == values])


def _without_stand_ins(feature: Feature, values: Floats) -> Floats:
    for stand_in in (*feature.placeholders, *feature.open_codes):
        values = read_only(np.where(values == stand_in, np.nan, values))
    return values
