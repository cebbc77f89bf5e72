"""Tells from their names which columns may refer to another table, where no foreign key says so."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from oddduck.files.store import Declared, ForeignKey
from oddduck.udfs.columns.roles import name_words

_KEY_WORDS = ("id", "key", "code", "no", "nr", "num", "number", "ref", "uuid", "guid", "sku", "fk")
_GENERIC_NAMES = {*_KEY_WORDS, "name", "title", "label", "type", "status", "value", "index", "pk", "rowid"} - {"sku"}
_LAYER_PREFIX = re.compile(r"(?i)^(dim|fact|fct|tbl|raw|stg)_?(?=(?-i:[A-Z])|(?<=_))")
# The share of rows that must have a match. Where the name says it all, a worse share means another set of ids.
_FOR_A_PLAIN_NAME = 0.7
FOR_A_HINT = 0.9


class Candidate(NamedTuple):
    key: ForeignKey
    least_share: float
    must_repeat: bool  # two tables that each list a thing once need not list the same ones


def candidates_by_name(child: Declared, parents: Mapping[str, Declared], texts: list[str]) -> Iterator[Candidate]:
    """The keys that names suggest. `texts` are the child's columns that hold neither numbers nor dates."""
    own_names = _spellings(child)
    endings = {column: _endings(column) for column in child.columns if _letters(column) not in own_names}
    for table, parent in parents.items():
        key, nouns, spellings = key_of(parent), _nouns(parent.name), _spellings(parent)
        key_names = [_letters(each) for each in key]
        for column, (whole, *tails) in endings.items():
            is_a_label = column in texts and len(key) == 1
            is_like_key = [whole] == key_names and whole not in _GENERIC_NAMES
            if whole in spellings:
                found = spellings[whole], _FOR_A_PLAIN_NAME, False
            elif parent.is_view:  # most are made from the child, and keep only some of its values
                continue
            elif (is_a_label and whole in nouns) or (is_like_key and (is_a_label or whole.endswith(_KEY_WORDS))):
                found = key[0], _FOR_A_PLAIN_NAME, True
            elif tail := next((each for each in tails if each in spellings), None):
                found = spellings[tail], FOR_A_HINT, True
            else:
                continue
            yield Candidate(ForeignKey((column,), table, (found[0],), is_declared=False), *found[1:])
        if len(key) > 1 and set(key) <= set(child.columns):
            yield Candidate(ForeignKey(tuple(key), table, tuple(key), is_declared=False), FOR_A_HINT, True)


def key_of(table: Declared) -> list[str]:
    """The primary key; or else the column that is named as the table's id; or else its first."""
    names = {"id", *(noun + "id" for noun in _nouns(table.name))}
    return table.primary_key or [next((each for each in table.columns if _letters(each) in names), table.columns[0])]


def _spellings(parent: Declared) -> dict[str, str]:
    """The names by which other tables would call its columns: 'customerid' for the `id` of `customers`."""
    nouns, key = _nouns(parent.name), key_of(parent)
    found = {noun + word: key[0] for noun in nouns for word in ("id", "fk", _letters(key[0])) if len(key) == 1}
    for column in parent.columns:
        for noun in nouns:
            if (word := _letters(column).removeprefix(noun)) in _KEY_WORDS:
                found[noun + word] = column
    return found


def _nouns(table: str) -> set[str]:
    """What a table's name may call one of its rows.

    >>> "category" in _nouns("dim_categories"), "address" in _nouns("Addresses"), "factory" in _nouns("factories")
    (True, True, True)
    """
    name = _letters(_LAYER_PREFIX.sub("", table))
    return {name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)} - {""}


def _endings(name: str) -> list[str]:
    """A name's letters from each of its words on: 'billingcustomerid', 'customerid' and 'id'."""
    words = name_words(name) or [""]
    return ["".join(words[start:]) for start in range(len(words))]


def _letters(name: str) -> str:
    return "".join(name_words(name))
