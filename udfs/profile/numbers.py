"""Reads numbers in text, and finds the notation in which a column writes them.

The patterns mean the same to RE2, which DuckDB and Arrow use, and to Python.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Column, Kind
from oddduck.udfs.profile.patterns import regex
from oddduck.udfs.profile.verdict import LEAST_PROOF, Verdict

MISSING = r"(?i)^\s*(|[$€£]? *-+|–|—|\?+|\.|na|n/a|n\.a\.|#n/a|nan|null|none|nil|missing|unknown|\\n)\s*$"  # noqa: RUF001
_BLANKS = " \t\xa0\u202f\u2009"
_BLANK = f"[{_BLANKS}]"
_SPACERS = _BLANKS + "'\u2019"  # may separate thousands in any notation
_MARKS = {".": ",", ",": "."}  # for decimals, and then for thousands
_NARROW = "0123456789.,-"
_WIDE = "".join(chr(ord(each) + 0xFEE0) for each in _NARROW)
_INFINITY = "(?i:inf(inity)?)"
_NEGATIVE = (f"^\\((.*)\\)$|^([^-]+)-$|^[-\u2212]{_BLANK}*(.*)$", r"-\1\2\3")
_CURRENCY = "[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL"
# Letters that touch a number make it a code, unless they are a common unit.
_TOUCHING_UNIT = r"%|\+|°[CF]?|kg|mg|km|cm|mm|ms|ml|kWh|[KMG]B"
_WORD = "[A-Za-zµ°à-ÿ][A-Za-z°à-ÿ/²³.]{0,11}"
_UNIT = re.compile(rf"({_CURRENCY})|(?:({_TOUCHING_UNIT})|(?<=[\d.]){_BLANK}+({_WORD}))[-)\s]*$")
# A word that changes the number's size or sign is no unit, and neither is a name, as in 407 Broadway.
_NO_UNIT = re.compile(r"(?i:k|mn?|bn?|mio|mrd|thousand|[a-z]+illion|lakh|crore|[cd]r)\.?(?<!^m)|[A-Z][A-Za-z]{3,}.*")
_FIGURES = f"[-+\u2212().,0-9eE{_SPACERS}{_WIDE}]"
NUMBER_LIKE = f"^({_FIGURES}|{_CURRENCY})+({_TOUCHING_UNIT}|{_BLANK}{_WORD})?[-){_BLANKS}]*$|^[-+]?{_INFINITY}$"
CODE_LIKE = r"^[A-Za-z0-9]*([A-Za-z][0-9]|[0-9][A-Za-z])[A-Za-z0-9]*$"
LONGEST_NUMBER = 120  # characters
_MOST_SHAPES = 20_000  # real columns of numbers have a few hundred
_MOST_IN_OTHER_UNITS = 0.2  # beyond this share, as with '2 weeks' and '3 months', the values are labels
# Fewer codes than this share are slips. Whole numbers are often identifiers, so less is needed among them.
_CODES_AMONG_WHOLE, _CODES_AMONG_DECIMALS = 0.01, 0.05
_CODE_WORDS = re.compile("version|ver|release|build|firmware|sku|code|zip|postcode|plz|cep|phone|mobile|tel|fax")


@dataclass(frozen=True)
class Notation:
    """How a column writes numbers.

    >>> [Notation(",", ".", "kg").digits(text) for text in ("1.200,5 kg", "(3)", "300 g", "1.5")]
    ['1200.5', '-3', None, None]
    """

    point: str = "."
    group: str = ""  # the mark between thousands
    unit: str | None = ""  # a value may lack it, unless it is %. None takes any sign, as older models do.
    is_wide: bool = False  # it has full-width digits

    sql_type = "DOUBLE"

    @property
    def name(self) -> str:
        """What a model stores."""
        if self.unit is None:
            return "POINT" if self.point == "." else "COMMA"
        return "|".join([self.point, self.group, self.unit, "wide" * self.is_wide])

    @cached_property
    def _suffix(self) -> str:
        """Matches the unit after a number, in the singular too."""
        if not self.unit or re.fullmatch(_CURRENCY, self.unit):
            return ""
        unit = re.sub("[.+]", r"[\g<0>]", self.unit) + "s?" * self.unit.isalpha()
        return f"{_BLANK}*%" if unit == "%" else f"({_BLANK}*{unit})?"

    @cached_property
    def _undressing(self) -> list[tuple[str, str]]:
        """Replacements that leave a number without padding or currency, and with any minus in front."""
        if self == Notation():
            return []
        if self.unit is None:
            return [(f"[\\s{_SPACERS}$€£¥₹%+]", ""), _NEGATIVE]
        currency = f"|{_BLANK}*{self.unit.replace('$', '[$]')}{_BLANK}*" if self.unit and not self._suffix else ""
        return [(f"^{_BLANK}*[+]|^{_BLANK}+|{_BLANK}+${currency}", ""), _NEGATIVE]

    @cached_property
    def pattern(self) -> str:
        """Matches a number that is undressed."""
        point, group = f"[{self.point}]", f"[{self.group}{_SPACERS}]"
        grouped = rf"|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}" * bool(self.group)
        number = rf"((\d+{grouped})({point}\d*)?|{point}\d+)([eE][-+]?\d+)?{self._suffix}|{_INFINITY}"
        return f"^-?({number})$" if self._undressing else f"^ *[-+]?({number}) *$"

    @cached_property
    def _ungrouping(self) -> list[tuple[str, str]]:
        """Replacements that turn such a number into one that a cast reads."""
        suffix = f"{self._suffix.removesuffix('?')}$|" * bool(self._suffix)
        steps = [(f"{suffix}[{self.group}{_SPACERS}]", "")] if self._undressing else []
        return steps + [(",", ".")] * (self.point == ",")

    def digits(self, text: str) -> str | None:
        """The number in a text of narrow digits, as a program writes it."""
        for pattern, replacement in self._undressing:
            text = re.sub(pattern, replacement, text)
        if not re.match(self.pattern, text):
            return None
        for pattern, replacement in self._ungrouping:
            text = re.sub(pattern, replacement, text)
        return text.strip()

    def digits_sql(self, text: str) -> str:
        """SQL for the `digits` of the expression `text`."""

        def replaced(text: str, steps: Iterable[tuple[str, str]]) -> str:
            for pattern, replacement in steps:
                text = f"regexp_replace({text}, {regex(pattern)}, '{replacement}', 'g')"
            return text

        bare = replaced(f"translate({text}, '{_WIDE}', '{_NARROW}')" if self.is_wide else text, self._undressing)
        return f"CASE WHEN regexp_matches({bare}, {regex(self.pattern)}) THEN {replaced(bare, self._ungrouping)} END"

    def sql(self, text: str) -> str:
        """The number that the expression `text` holds, or NULL."""
        return f"CAST({self.digits_sql(text)} AS DOUBLE)"

    def read(self, column: Column) -> Floats:
        """The numbers in a text column, NaN where there is none."""
        indices, texts = column.distinct_texts()
        texts = _narrowed(texts) if self.is_wide else texts
        if self._undressing:  # replacing is slow, and most values need none
            is_dressed = pc.invert(pc.match_substring_regex(texts, r"^-?[\d.,]*$"))
            texts = pc.replace_with_mask(texts, is_dressed, _replaced(texts.filter(is_dressed), self._undressing))
        texts = _replaced(pc.if_else(pc.match_substring_regex(texts, self.pattern), texts, None), self._ungrouping)
        numbers = pc.ascii_trim(texts, " +").cast(pa.float64())
        return np.append(numbers.to_numpy(zero_copy_only=False), np.nan)[indices]

    def typed(self, numbers: Floats) -> pa.Array:
        return pa.array(numbers)


def _replaced(texts: pa.Array, steps: Iterable[tuple[str, str]]) -> pa.Array:
    for pattern, replacement in steps:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _narrowed(texts: pa.Array) -> pa.Array:
    return _replaced(texts, zip(_WIDE, _NARROW, strict=True))


def _shapes_of(texts: pa.Array) -> pa.Array:
    """The shapes of texts, which decide how they are read: each digit becomes 1, but a 0 at either end of a run.

    >>> _shapes_of(pa.array(["2,005.50", "0407"], pa.large_string())).to_pylist()
    ['1,011.10', '0111']
    """
    _, offsets, data = texts.buffers()
    codes = np.frombuffer(data, np.uint8)
    is_digit = (codes >= ord("0")) & (codes <= ord("9"))
    joins = np.zeros(len(codes) + 1, bool)  # whether a digit stands on both sides of each boundary
    joins[1:-1] = is_digit[1:] & is_digit[:-1]
    joins[np.frombuffer(offsets, np.int64, texts.offset + len(texts) + 1)] = False
    becomes_one = is_digit & ((codes != ord("0")) | (joins[1:] & joins[:-1]))
    shapes = pa.py_buffer(np.where(becomes_one, np.uint8(ord("1")), codes))
    return pa.Array.from_buffers(pa.large_string(), len(texts), [None, offsets, shapes], offset=texts.offset)


def _unit_of(shape: str) -> str:
    found = _UNIT.search(shape)
    return re.sub("(?<=[a-z]{3})s$", "", found[found.lastindex or 0]) if found else ""


class NumberTally:
    """Counts a text column's values by their shapes, which show whether and how they are numbers."""

    def __init__(self) -> None:
        self.present = 0  # values that are no markers
        self.markers: set[str] = set()  # those that stand for a missing value
        self._counts: Counter[str] = Counter()  # by shape; all codes have the shape 'A1'
        self._examples: dict[str, str] = {}
        self._is_wide = False

    def add(self, distinct: pa.Array, counts: pa.Array) -> None:
        is_short = pc.less_equal(pc.binary_length(distinct), LONGEST_NUMBER)
        self.present += pc.sum(counts, min_count=0).as_py()
        distinct, counts = distinct.filter(is_short), counts.filter(is_short)
        is_missing = pc.match_substring_regex(distinct, MISSING)
        self.present -= pc.sum(counts.filter(is_missing), min_count=0).as_py()
        self.markers.update(distinct.filter(is_missing).to_pylist())
        is_number = pc.and_not(pc.match_substring_regex(distinct, NUMBER_LIKE), is_missing)
        others, other_counts = distinct.filter(pc.invert(is_number)), counts.filter(pc.invert(is_number))
        if len(others) and (is_code := pc.match_substring_regex(others, CODE_LIKE)).true_count:
            self._note("A1", pc.min(others.filter(is_code)).as_py(), pc.sum(other_counts.filter(is_code)).as_py())
        if is_number.true_count and len(self._counts) <= _MOST_SHAPES:
            self._add_numbers(distinct.filter(is_number), counts.filter(is_number))

    def _add_numbers(self, texts: pa.Array, counts: pa.Array) -> None:
        is_wide = pc.string_is_ascii(texts).false_count and pc.match_substring_regex(texts, f"[{_WIDE}]").true_count
        self._is_wide |= bool(is_wide)
        table = pa.table({"shape": _shapes_of(_narrowed(texts) if is_wide else texts), "text": texts, "count": counts})
        shapes = table.group_by("shape", use_threads=False).aggregate([("text", "min"), ("count", "sum")])
        for shape in shapes.to_pylist():
            self._note(shape["shape"], shape["text_min"], shape["count_sum"])

    def _note(self, shape: str, example: str, count: int) -> None:
        self._counts[shape] += count
        self._examples[shape] = min(example, self._examples.get(shape, example))

    def merge(self, other: "NumberTally") -> None:
        self.present += other.present
        self.markers |= other.markers
        self._is_wide |= other._is_wide
        for shape, count in other._counts.items():
            self._note(shape, other._examples[shape], count)

    def _total(self, shapes: Iterable[str]) -> int:
        return sum(self._counts[shape] for shape in shapes)

    def _example(self, shapes: Iterable[str]) -> str | None:
        return min((self._examples[shape] for shape in shapes), default=None)

    def _like(self, pattern: str) -> list[str]:
        return [shape for shape in self._counts if re.fullmatch(pattern, shape.strip())]

    def read_by(self, notation: Notation) -> dict[str, str]:
        """The shapes that a notation reads, with their digits."""
        return {shape: digits for shape in self._counts if (digits := notation.digits(shape))}

    def _units(self) -> Counter[str]:
        """How many values have each unit or currency; '' stands for none."""
        units: Counter[str] = Counter()
        for shape in sorted(self._counts.keys() - {"A1"}):
            units[_unit_of(shape)] += self._counts[shape]
        return units

    def _unit(self) -> str | None:
        """The unit of most values, or else the commonest currency, or ''. None if too many have another."""
        units = self._units()
        if 2 * units.total() <= self.present or len(self._counts) > _MOST_SHAPES:
            return None
        fitting = (
            unit
            for unit, count in units.most_common()
            if unit and (re.fullmatch(_CURRENCY, unit) or (count > units[""] and not _NO_UNIT.fullmatch(unit)))
        )
        unit = next(fitting, "")
        others = units.total() - sum(units[each] for each in {unit, unit if unit == "%" else ""})
        return unit if others <= max(_MOST_IN_OTHER_UNITS * units.total(), units.total() > 2) else None

    def mixed_units(self) -> str | None:
        """Two of its units, if there being several is all that keeps it from being read."""
        units = self._units()
        real = [unit for unit, _ in units.most_common() if not _NO_UNIT.fullmatch(unit)]
        is_mixed = 2 * sum(units[unit] for unit in real) > self.present and self._unit() is None
        return " and ".join(repr(unit) if unit else "none" for unit in real[:2]) if is_mixed and real[1:] else None

    def verdict(self) -> Verdict[Notation] | None:
        """How to read the values, or None unless most of them are numbers."""
        if (unit := self._unit()) is None:
            return None
        ways = {point: Notation(point, group, unit, self._is_wide) for point, group in _MARKS.items()}
        read = {point: self.read_by(notation) for point, notation in ways.items()}
        numbers = self._total(read["."] | read[","])
        if 2 * numbers <= self.present:
            return None
        doubtful = [shape for shape, digits in read["."].items() if read[","].get(shape, digits) != digits]
        proofs = {point: read[point].keys() - read[ways[point].group].keys() for point in ways}
        point = max(ways, key=lambda each: self._total(proofs[each]))
        group = ways[point].group
        # Taking a mark for thousands multiplies by a thousand, so one stray value is not proof enough.
        at_stake = self._total(shape for shape in doubtful if group in shape)
        has_groups = any(group in shape for shape in proofs[point])
        is_settled = has_groups or self._total(proofs[point]) >= max(LEAST_PROOF * at_stake, 1)
        notation = ways[point] if is_settled else self._unproven(ways["."], doubtful, numbers)
        if notation == Notation(".", ",") and all(map(Notation().digits, read["."])):
            notation = Notation()  # its SQL is short and quick
        digits = self.read_by(notation or ways["."])
        return Verdict(
            notation,
            Kind.NUMBER if any(re.search("[.a-zA-Z]", each) for each in digits.values()) else Kind.INTEGER,
            self._total(digits),
            ways,
            shown=[each for each in ways if proofs[each]],
            proven=point if self._total(proofs[point]) >= LEAST_PROOF * numbers else None,
            doubt=None if is_settled else self._example(doubtful),
        )

    def _unproven(self, usual: Notation, doubtful: list[str], numbers: int) -> Notation | None:
        """A point alone is a decimal point, as programs write it. A comma alone may be either."""
        commas = self._total(shape for shape in doubtful if "," in shape)
        whole = [shape for shape in self.read_by(usual) if not re.search("[.,]", shape)]
        longest = max((len(re.sub(r"\D", "", shape)) for shape in whole), default=0)
        # As in 987 and 1,002: whole numbers run up to a thousand, and all beyond it have the comma.
        if not commas or (longest == 3 and commas == self._total(doubtful)):
            return usual
        return replace(usual, group="") if commas < LEAST_PROOF * numbers else None

    def code_example(self, last_word: str) -> str | None:
        """A value that shows these numbers to be codes, given the last word of the column's name."""
        decimals = self._like(".*[.,].*")
        if _CODE_WORDS.fullmatch(last_word) and (odd := self._like(r".*[.]\d+0|.*\d[ ]\d.*|[+(].*|A1")):
            return self._example(odd)  # version 1.10, phone 555 123
        padded, lettered = self._like(r"-?0\d.*"), self._like(r"A1|\d+[A-Za-z]+")
        lettered = [shape for shape in lettered if not _unit_of(shape)]
        if decimals:
            is_scheme = self._total(padded + lettered) >= _CODES_AMONG_DECIMALS * self.present
            return self._example(padded + lettered) if is_scheme else None
        signed = [] if self._like("-.*") else self._like(r"[+][\d ]{4,}|\d+[eE]\d+")  # phone +4915, SKU 11E2
        is_scheme = self._total(lettered + signed) >= _CODES_AMONG_WHOLE * self.present
        return self._example(padded + (lettered + signed) * is_scheme)

    def long_example(self) -> str | None:
        """If most values are integers that a double cannot tell apart, one of them."""
        long = self._like(r"-?\d{16,}")
        return self._example(long) if 2 * self._total(long) > self.present else None
