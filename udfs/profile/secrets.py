"""Knows a secret by its column's name, or by the form of its values."""

import re
from collections.abc import Sequence
from functools import lru_cache

from oddduck.udfs.columns.roles import name_words

_SECRET_NAME = re.compile(
    r"(^|_)(pass_?(word|wd|phrase|code)|pwd|secret|credential|token|salt|ssn|iban|cv[vc]|pin(_code)?|passport"
    r"|(api|access|private|auth)_?(key|token)|(credit|debit)_?card|(card|cc|social_security)_?(number|num|no|nr))"
    r"(_(hash|key|value|number|no|\d+)|s(?<!tokens)(?<!pins))?$"
)
_CARD = re.compile(r"[2-6]\d{12,18}")
_IBAN = re.compile(r"[A-Z]{2}\d\d[A-Z\d]{11,30}")
VALUES_TRIED = 20  # a check digit lets one number in ten pass, so most of twenty never do by chance


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a column's name says that it holds a secret.

    >>> [is_secret_name(each) for each in ("apiKey", "user_password", "card_number", "secretary", "token_count")]
    [True, True, True, False, False]
    """
    return bool(_SECRET_NAME.search("_".join(name_words(name))))


def are_secret_values(texts: Sequence[str]) -> bool:
    """Whether most of some values are card numbers or IBANs, with their check digits right.

    >>> are_secret_values(["4111 1111 1111 1111", "DE89370400440532013000"]), are_secret_values(["4111111111111112"])
    (True, False)
    """
    plain = [re.sub(r"[ -]", "", each) for each in texts[:VALUES_TRIED]]
    return 2 * sum(_is_card_number(each) or _is_iban(each) for each in plain) > len(plain)


def _is_card_number(text: str) -> bool:
    """By Luhn's check."""
    if not _CARD.fullmatch(text):
        return False
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(text)))
    return sum(each // 10 + each % 10 for each in doubled) % 10 == 0


def _is_iban(text: str) -> bool:
    return bool(_IBAN.fullmatch(text)) and int("".join(str(int(each, 36)) for each in text[4:] + text[:4])) % 97 == 1
