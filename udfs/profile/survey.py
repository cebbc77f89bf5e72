"""The first pass over a source: how many rows and groups it has, and each column's role."""

import math
from collections import defaultdict
from collections.abc import Callable

from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.errors import OddduckError, listed
from oddduck.udfs.profile.tally import NumericTally, Tally, TextTally, tally_for
from oddduck.udfs.profile.uses import Use, infer
from oddduck.udfs.runtime.work import each

_MOST_UNREAD = 0.25  # of a column's values; stray words are fewer, and a second notation is often more


class Survey:
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.rows = 0
        self.tallies: dict[Field, Tally] = {}

    def add(self, batch: Batch) -> None:
        self.rows += batch.rows
        texts = []
        for field, column in batch.columns.items():
            if field not in self.tallies:
                self.tallies[field] = tally_for(field)
            if field.kind is Kind.TEXT:
                texts.append(column)
            else:
                self.tallies[field].add(column)
        each(lambda column: self.tallies[column.field].add(column), texts)

    def merge(self, other: "Survey") -> None:
        """Take in a survey of other rows of the same source."""
        self.rows += other.rows
        for field, tally in other.tallies.items():
            self.tallies.setdefault(field, tally_for(field)).merge(tally)  # type: ignore[arg-type]

    def uses(self) -> list[Use]:
        """The role of every possible feature, in name order."""
        each(TextTally.settle, [tally for tally in self.tallies.values() if isinstance(tally, TextTally)])
        selection = self.selection
        return [
            infer(tally, selection.is_named(field), selection.given_role(field))
            for field, tally in self.tallies.items()
        ]

    def profile(
        self, verdict: Callable[[Use], tuple[str, str]] = lambda use: (use.role.value, use.why)
    ) -> list[tuple[str, str, str]]:
        """The name of every column or element in the source's order, with its role and the reason for it."""
        by_column = defaultdict(list)
        for use in self.uses():
            by_column[use.field.column].append((use.field.name, *verdict(use)))
        rows = []
        for field in self.selection.schema if self.rows else ():
            left_out = self.selection.left_out(field)
            rows += [(field.name, *left_out)] if left_out else by_column[field.column]
        return rows

    def numeric_uses(self) -> list[Use]:
        """The features of the three paper methods, in name order."""
        uses = self.uses()
        for use in uses:
            if self.selection.is_named(use.field) and not use.is_numeric and use.role is not Role.EMPTY:
                raise OddduckError(
                    f"Column '{use.field.name}' is a category ({use.why}), and this method needs numbers. "
                    "List it in per, or call outliers, which uses categories."
                )
        numeric = [use for use in uses if use.is_numeric]
        chosen = [use for use in numeric if use.named or self.suits_paper_methods(use)]
        # Rows that are all alike have an answer, so constants serve when nothing else does.
        chosen = chosen or [use for use in numeric if use.role is Role.CONSTANT]
        if not chosen and self.rows:
            raise self.nothing_to_judge()
        for use in chosen:
            self._require_readable(use)
        return chosen

    def _require_readable(self, use: Use) -> None:
        """The paper methods take a cell that cannot be read as NULL, which must not happen to many in silence."""
        tally = self.tallies[use.field]
        if isinstance(tally, TextTally) and use.present < (1 - _MOST_UNREAD) * tally.numbers.present:
            raise OddduckError(
                f"Column '{use.field.name}' is written in more than one way, and only {use.present:,} of its "
                f"{tally.numbers.present:,} values can be read. Convert it in a CTE, or exclude it."
            )

    def is_finite_throughout(self, field: Field) -> bool:
        """True only if every row has a finite number there."""
        tally = self.tallies[field]
        return isinstance(tally, NumericTally) and tally.present == self.rows and math.isfinite(tally.high - tally.low)

    def suits_paper_methods(self, use: Use) -> bool:
        return use.role is Role.NUMBER and 2 * use.present >= self.rows

    def nothing_to_judge(self) -> OddduckError:
        names = listed(field.column for field in self.selection.schema)
        return OddduckError(
            f"None of the columns {names} can be used by default. outlier_profile says why; "
            "name those to use with columns => [...]."
        )
