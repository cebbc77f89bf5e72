"""Recognises and reads text columns that hold numbers."""

from collections import Counter
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Column
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.profile.patterns import regex

MISSING = r"(?i)^\s*(|-+|–|—|\?+|\.|na|n/a|n\.a\.|#n/a|nan|null|none|nil|missing|unknown|\\n)\s*$"  # noqa: RUF001
# Marks around or within a number that do not change its size. The patterns here are RE2, as in DuckDB.
DECORATION = r"[\s\x{a0}\x{202f}\x{2009}'’$€£¥₹%+]"  # noqa: RUF001
ACCOUNTING_NEGATIVE = r"^\((.*)\)$|^([^-]+)-$|^−(.*)$"  # noqa: RUF001
_NEGATIVE = r"-\1\2\3"
_SPACED_DIGITS = r"\d[\s\x{a0}\x{202f}\x{2009}](\d{1,2}(\D|$)|\d{4})|\d{4}\s\d"
_LEADING_ZERO = r"^-?0\d"
_TOO_LONG_TO_MEASURE = r"^-?\d{16,}$"  # a double cannot tell such numbers apart
_INFINITY = r"(?i:inf(inity)?)"
_NUMBER_CHARACTERS = rf"^([-−\d.,()eE]|{DECORATION})*$|^.?{_INFINITY}$"  # noqa: RUF001
_LONGEST_NUMBER = 120  # bytes
# Fewer values with letters than this, among numbers with decimals, are slips rather than a coding scheme.
_CODE_SHARE = 0.05
_REMEDY = "Convert it in a CTE, as with replace(x, ',', '')::DOUBLE, or list it in exclude."


class Notation(Enum):
    """How numbers are written, as (decimal mark, thousands mark)."""

    POINT = (".", ",")
    COMMA = (",", ".")

    @property
    def pattern(self) -> str:
        """Matches a whole number in this notation once its decoration is gone."""
        point, group = (f"[{mark}]" for mark in self.value)
        whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
        return rf"^-?((({whole})({point}\d*)?|{point}\d+)([eE]-?\d+)?|{_INFINITY})$"

    @property
    def sql_type(self) -> str:
        return "DOUBLE"

    def digits_sql(self, text: str) -> str:
        """SQL for what `read` does: the number in the expression `text` as DuckDB writes it, still as text, or NULL."""
        bare = f"regexp_replace({text}, {regex(DECORATION)}, '', 'g')"
        bare = f"regexp_replace({bare}, {regex(ACCOUNTING_NEGATIVE)}, '{_NEGATIVE}', 'g')"
        point, group = self.value
        digits = f"replace({bare}, '{group}', '')"
        digits = digits if point == "." else f"replace({digits}, '{point}', '.')"
        return f"CASE WHEN regexp_matches({bare}, {regex(self.pattern)}) THEN {digits} END"

    def typed(self, numbers: Floats) -> pa.Array:
        return pa.array(numbers)

    def read(self, column: Column) -> Floats:
        """The numbers in a text column, NaN where there is none."""
        indices, distinct = column.distinct_texts()
        bare = _undecorated(distinct)
        is_number = {each: pc.match_substring_regex(bare, each.pattern) for each in Notation}
        point, group = self.value
        foreign = distinct.filter(pc.and_not(pc.or_(*is_number.values()), is_number[self]))
        if len(foreign):
            raise OddduckError(
                f"Column '{column.field.name}' holds '{foreign[0]}', but its decimal mark is '{point}'. {_REMEDY}"
            )
        plain = pc.replace_substring(pc.replace_substring(bare, group, ""), point, ".")
        numbers = pc.if_else(is_number[self], plain, None).cast(pa.float64())
        return np.append(numbers.to_numpy(zero_copy_only=False), np.nan)[indices]


def _undecorated(texts: pa.Array) -> pa.Array:
    is_decorated = pc.invert(pc.match_substring_regex(texts, r"^-?[\d.,]*$"))  # replacing is slow, and most need none
    bare = pc.replace_substring_regex(texts.filter(is_decorated), DECORATION, "")
    return pc.replace_with_mask(texts, is_decorated, pc.replace_substring_regex(bare, ACCOUNTING_NEGATIVE, _NEGATIVE))


def _where(holds: pa.Array, *arrays: pa.Array) -> list[pa.Array]:
    return list(arrays) if holds.true_count == len(holds) else [array.filter(holds) for array in arrays]


class NumberTally:
    """Counts the ways in which a text column's values could be numbers."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, distinct: pa.Array, counts: pa.Array) -> None:
        self._note("present", distinct, counts, pc.invert(pc.match_substring_regex(distinct, MISSING)))
        is_short = pc.less_equal(pc.binary_length(distinct), _LONGEST_NUMBER)
        distinct, counts = _where(is_short, distinct, counts)
        distinct, counts = _where(pc.match_substring_regex(distinct, rf"\d|^.?{_INFINITY}$"), distinct, counts)
        is_foreign = pc.invert(pc.match_substring_regex(distinct, _NUMBER_CHARACTERS))
        words, word_counts = _where(is_foreign, distinct, counts)
        self._note("letters", words, word_counts, pc.match_substring_regex(words, r"\pL"))
        distinct, counts = _where(pc.invert(is_foreign), distinct, counts)
        if not len(distinct):
            return
        bare = _undecorated(distinct)
        grouped_well = pc.invert(pc.match_substring_regex(distinct, _SPACED_DIGITS))
        point, comma = (pc.and_(grouped_well, pc.match_substring_regex(bare, each.pattern)) for each in Notation)
        number, marked = pc.or_(point, comma), pc.match_substring_regex(bare, "[.,]")
        for label, holds in {
            "number": number,
            "marked": pc.and_(number, marked),
            "point": pc.and_not(point, comma),
            "comma": pc.and_not(comma, point),
            "either": pc.and_(pc.and_(point, comma), marked),
            "either point": pc.and_(pc.and_(point, comma), pc.match_substring(bare, ".")),
            "hundreds": pc.match_substring_regex(bare, r"^-?\d{3}$"),
            "ungrouped": pc.match_substring_regex(bare, r"^-?\d{4,}$"),
            "long": pc.match_substring_regex(bare, _TOO_LONG_TO_MEASURE),
            "zero": pc.and_(number, pc.match_substring_regex(bare, _LEADING_ZERO)),
            "letters": pc.and_not(pc.match_substring_regex(bare, "[eE]"), number),
        }.items():
            self._note(label, distinct, counts, holds)

    def merge(self, other: "NumberTally") -> None:
        self.counts.update(other.counts)
        for label, example in other._examples.items():
            self._examples[label] = min(example, self._examples.get(label, example))

    def _note(self, label: str, distinct: pa.Array, counts: pa.Array, holds: pa.Array) -> None:
        if holds.true_count:
            distinct, counts = _where(holds, distinct, counts)
            example = pc.min(distinct).as_py()
            self.counts[label] += pc.sum(counts).as_py()
            self._examples[label] = min(example, self._examples.get(label, example))

    @property
    def mostly_numbers(self) -> bool:
        return 2 * self.counts["number"] > self.counts["present"]

    def code_example(self) -> str | None:
        """A value that shows these numbers to be codes, such as postcodes or SKUs."""
        counts = self.counts
        if counts["zero"]:
            return self._examples["zero"]
        if 2 * counts["long"] > counts["number"]:
            return self._examples["long"]
        if counts["letters"] and (not counts["marked"] or counts["letters"] >= _CODE_SHARE * counts["present"]):
            return self._examples["letters"]
        return None

    @property
    def commas_group_thousands(self) -> bool:
        """As in 987 and 1,002: whole numbers run up to a thousand, and all beyond it have the comma."""
        counts = self.counts
        return bool(counts["hundreds"] and not counts["ungrouped"] and not counts["either point"])

    def notation(self, name: str) -> Notation:
        """The one notation that reads every number in the column."""
        counts, examples = self.counts, self._examples
        if counts["point"] and counts["comma"]:
            raise OddduckError(
                f"Column '{name}' holds numbers as text in two notations, such as '{examples['point']}' "
                f"and '{examples['comma']}'. {_REMEDY}"
            )
        if counts["either"] and not counts["point"] and not counts["comma"] and not self.commas_group_thousands:
            raise OddduckError(
                f"Column '{name}' holds numbers as text, and in '{examples['either']}' the mark may stand "
                f"for decimals or for thousands. {_REMEDY}"
            )
        return Notation.COMMA if counts["comma"] else Notation.POINT
