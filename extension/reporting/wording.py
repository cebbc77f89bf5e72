"""The report's words, for a reader who does not program."""

import re

from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import near_difference

_NOISY_DIGITS = 14  # so many come from binary arithmetic, and were never typed
_SHOWN_DIGITS = 10
_DECIMAL = r"(?<![\w.:-])-?\d+\.\d+(?![\w:]|\.\w)"
_QUOTED = r"(?<!\w)'.*?'(?![\w'])"
_NULL = r"\b(?:(?:has|have) )?NULL\b"

# For each kind of evidence, a name and what it may mean.
_FAULTS = {
    "placeholder": ("Stand-in for a missing value", "Written where there was none, it distorts totals and averages."),
    "range": ("Far from the rest of the column", "It may be a slipped decimal point, another unit, or a real extreme."),
    "ordering": ("Wrong order or sign", "Two values may be swapped, or a sign may be wrong."),
    "duration": ("Unusual length of time", "The start or the end may have been recorded wrongly."),
    "ratio": ("Unusual rate", "The amount does not fit the time that it took, so one of the two may be wrong."),
    "formula": (
        "Does not fit its row",
        "In the other rows, the rest of the row predicts this value. Here it does not.",
    ),
    "peers": ("Unlike similar rows", "The value might pass elsewhere in the table, but not among rows like it."),
    "hole": ("Unlikely combination", "Each value is ordinary by itself, but they are hardly ever seen together."),
    "rarity": ("Rare value", "Hardly any other row has this. It may be a slip, or just a special case."),
    "overall": ("Odd as a whole", "No single value is clearly wrong, but several are unusual at once."),
    "spelling": ("Likely misspelling", "One thing that is written in two ways is counted as two in every summary."),
    "format": ("Written differently", "The value does not have the form that the rest of its column has."),
    "dependency": ("Disagrees with other rows", "Rows like these agree on this value, but these differ."),
    "keys": ("Repeated, missing or unknown key", "A row may have been entered twice, or have the wrong identifier."),
    "damage": ("Damaged on the way", "A program has probably changed the value while saving or loading it."),
    "sequence": ("Out of sequence", "The rows follow one another in time, and these do not keep their turn."),
    "time": ("Breaks the pattern over time", "It does not fit the readings around it: a fault, or a real event."),
}
_OTHER_FAULT = ("Unusual value", "This differs from what the other rows lead one to expect.")

_ROLES = {
    "number": "Amounts and measurements",
    "category": "Categories",
    "key": "Categories",
    "code": "Categories",
    "flag": "Yes or no",
    "calendar": "Dates and times",
    "time": "Dates and times",
    "clock": "Dates and times",
    "angle": "Directions",
    "group": "Groups that were judged apart",
    "identifier": "Identifiers, checked only for repeats and form",
    "unique": "Identifiers that may not repeat",
    "free text": "Free text, checked only for form",
    "constant": "Left out: the same in every row",
    "empty": "Left out: empty",
    "excluded": "Left out on request",
    "unsupported": "Left out: of a type that cannot be judged",
    "replaced": "Left out: the results of an earlier check",
}


def fault_of(evidence: str) -> tuple[str, str]:
    return _FAULTS.get(evidence, _OTHER_FAULT)


def role_in_words(role: str) -> str:
    return _ROLES.get(role, role.capitalize())


def percent(share: float) -> str:
    """
    >>> percent(0.1234), percent(0.00041), percent(1e-6), percent(1)
    ('12%', '0.041%', 'under 0.01%', '100%')
    """
    return "under 0.01%" if 0 < share < 1e-4 else f"{float(f'{100 * share:.2g}'):g}%"


def shown(feature: Feature, text: str | None, beside: str | None = None) -> str | None:
    """A cell's text for a list. A long one keeps the part in which it differs from the text `beside` it."""
    if text is None:
        return None
    if feature.field.kind is Kind.NUMBER:
        return plain_number(text)
    return visible(near_difference(text, beside or "")) or "''"


def plain_number(text: str) -> str:
    """
    >>> [plain_number(each) for each in ("2010.0", "10.357019999999999", "12.50", "123456789012.25")]
    ['2010', '10.35702', '12.50', '123456789012.25']
    """
    whole, _, fraction = text.partition(".")
    if fraction == "0":
        return whole
    if not fraction.isdecimal() or len((whole + fraction).lstrip("-0")) < _NOISY_DIGITS:
        return text
    return f"{float(text):.{max(_SHOWN_DIGITS, len(whole) + 2)}g}"


def plain_sentence(text: str) -> str:
    """Quoted text stays as it is.

    >>> plain_sentence("a is NULL; 3 rows with v1.0 = '2.0 NULL' have 2010.0.")
    "a is empty; 3 rows with v1.0 = '2.0 NULL' have 2010."
    """

    def reworded(match: re.Match[str]) -> str:
        if match["null"]:
            return match[0].replace("NULL", "empty" if match[0] == "NULL" else "no value")
        return plain_number(match[0]) if match["decimal"] else match[0]

    return re.sub(f"{_QUOTED}|(?P<null>{_NULL})|(?P<decimal>{_DECIMAL})", reworded, text)


def visible(text: str) -> str:
    """With the stray spaces shown that make a label differ from its twin.

    >>> visible(" New  York ")
    '␣New␣␣York␣'
    """
    return re.sub(r"^\s+|\s+$|\s{2,}|[\xa0\u200b]", lambda match: "␣" * len(match[0]), text)


def shortened(text: str, most: int) -> str:
    """Without its middle, since long names tend to differ at one end or the other.

    >>> shortened("temperature_at_inlet_1", 12)
    'tempe…nlet_1'
    """
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"
