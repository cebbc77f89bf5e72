"""A column as one detector understands it."""

import math
from dataclasses import dataclass
from functools import cached_property

from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.columns.scales import Scale
from oddduck.udfs.detector.columns.wording import Condition, Wording

LABELS = frozenset({Role.CATEGORY, Role.KEY, Role.FLAG, Role.CODE})
MEASURES = frozenset({Role.NUMBER, Role.CLOCK, Role.ANGLE})
FEWEST_PEERS = 5  # fewer rows are no group, and a stored model may not describe them
FEWEST_FOR_RULES = 20  # fewer rows show no form, and no relation between columns


@dataclass(frozen=True, eq=False)
class Feature:
    index: int  # its place in `Rows.values`
    reading: Reading
    role: Role
    why: str = ""
    scale: Scale = Scale()  # noqa: RUF009 - frozen
    step: float = 1.0  # the usual distance from one value to the next
    decimals: int | None = None  # that every value is rounded to
    is_constant: bool = False
    has_nulls: bool = False
    common: float = math.nan  # a value, such as 0, that is ordinary in itself, and says nothing of the others' size
    is_mirrored: bool = False  # negative values are positive ones reversed, as refunds are
    placeholders: tuple[float, ...] = ()  # count as NULL
    open_codes: tuple[float, ...] = ()  # count as NULL too, but are no error: 9999-12-31 for "still running"
    spread: float = 0.0  # the width of the middle nine tenths of its values
    is_amount: bool = False  # it counts up from a true zero, so that ratios of its values mean something
    is_secret: bool = False  # no sentence shows its values
    is_private: bool = False  # a model holds its values only as hashes

    @property
    def field(self) -> Field:
        return self.reading.field

    @cached_property
    def name(self) -> str:
        return self.reading.field.name

    @property
    def kind(self) -> Kind:
        return self.reading.kind

    @property
    def is_label(self) -> bool:
        return self.role in LABELS

    @property
    def is_measure(self) -> bool:
        return self.role in MEASURES

    @cached_property
    def is_own_text(self) -> bool:
        """Whether its values, as the detector has them, are written as the source writes them."""
        is_exact = self.field.kind is Kind.INTEGER or self.field.sql_type == "DOUBLE"
        return is_exact and not self.reading.is_hashed and not self.reading.origin

    @cached_property
    def presence(self) -> Condition:
        """Selects the rows in which checks see a value. It goes without saying, so it has no words."""
        parts = [self.wording.nullness(False).sql] if self.has_nulls else []
        parts += [self.wording.compared("<>", value) for value in self.open_codes]
        return Condition("", " AND ".join(parts))

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.reading, self.decimals, self.is_secret)
