"""Postgres's regular expressions as RE2's. functions.sql calls these, and DuckDB does so once for a constant."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

from oddduck.server.errors import unsupported

_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]\\])*\]|\(\?[a-z]+\)|\(\?:|(?:[*+?]|\{\d+(?:,\d*)?\})\??|.", re.DOTALL
)
_QUANTIFIER = re.compile(r"([*+?]|\{.+\})(\??)")
_ESCAPES = {
    r"\y": r"\b", r"\m": r"\b", r"\M": r"\b", r"\Y": r"\B", r"\b": r"\x08", r"\B": r"\\", r"\Z": r"\z",
    r"\w": r"[\pL\pN_]", r"\W": r"[^\pL\pN_]", r"\s": r"[\s\v]", r"\S": r"[^\s\v]",
}  # fmt: skip
_IN_BRACKETS = {
    r"\w": r"\pL\pN_", "[:alpha:]": r"\pL", "[:alnum:]": r"\pL\pN", "[:upper:]": r"\p{Lu}", "[:lower:]": r"\p{Ll}",
}  # fmt: skip
_SOME_CHARACTERS = [*map(chr, range(128)), "é", "É"]


@lru_cache(256)
def re2(pattern: str, flags: str) -> str:
    """A pattern that matches the same texts."""
    if set(flags) - set("gic"):
        raise unsupported("Of the flags of a regular expression, g, i and c are supported.")
    ignores_case = flags.rfind("i") > flags.rfind("c")
    return ("(?si)" if ignores_case else "(?s)") + "".join(map(_re2_token, _TOKEN.findall(pattern)))


@lru_cache(256)
def re2_span(pattern: str, flags: str) -> str:
    """A pattern that matches the same part of a text. Of several, Postgres takes the longest and RE2 the first."""
    tokens = _TOKEN.findall(pattern)
    if len({found[2] for token in tokens if (found := _QUANTIFIER.fullmatch(token))}) > 1:
        raise unsupported("A pattern cannot have both greedy and lazy quantifiers on this server.")
    if "g" in flags and _may_match_nothing(pattern) and (tokens[:1] != ["^"] or "|" in tokens):
        raise unsupported("A pattern that is used repeatedly must not match the empty string on this server.")
    return re2(_longest_first(iter(tokens), "i" in flags), flags)


def re2_similar(pattern: str) -> str:
    """The pattern of SIMILAR TO."""
    meanings = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
    return re2("".join(meanings.get(token, token) for token in _TOKEN.findall(pattern)), "")


def re2_replacement(text: str, pattern: str) -> str:
    """The replacement of `regexp_replace`, in which a group that the pattern lacks is empty."""

    def reference(found: re.Match[str]) -> str:
        if found[1] in "123456789" and found[1]:
            return found[0] if int(found[1]) <= group_count(pattern) else ""
        return {"&": r"\0", "\\": r"\\"}.get(found[1], "\\" + found[0])

    return re.sub(r"\\(.?)", reference, text)


def group_count(pattern: str) -> int:
    return _TOKEN.findall(pattern).count("(")


def _re2_token(token: str) -> str:
    if token.startswith("["):
        return re.sub(r"\\.|\[:\w+:\]", lambda found: _IN_BRACKETS.get(found[0], found[0]), token)
    return _ESCAPES.get(token, token)


def _longest_first(tokens: Iterator[str], ignores_case: bool, is_group: bool = False) -> str:
    """Reorder the alternatives of a pattern, or of the group that the tokens go on with."""
    branches: list[list[str]] = [[]]
    closing = ""  # without one, RE2 will say what is wrong
    for token in tokens:
        if token == ")" and is_group:
            closing = token
            break
        if token == "|":
            branches.append([])
        else:
            branches[-1].append(token + _longest_first(tokens, ignores_case, True) if token in ("(", "(?:") else token)
    if all(re.fullmatch(r"[^.*+?^$]|\\\W", token) for branch in branches for token in branch):
        branches = sorted(branches, key=len, reverse=True)
    elif len(branches) > 1:
        starts = [_first_characters(branch, ignores_case) for branch in branches if branch[:1] not in (["^"], ["$"])]
        if any(first & second for first, second in combinations(starts, 2)):
            raise unsupported(
                "The alternatives of a pattern must be plain words, or begin differently, on this server."
            )
    return "|".join("".join(branch) for branch in branches) + closing


def _first_characters(branch: list[str], ignores_case: bool) -> set[str]:
    """The characters with which a branch can start, or all where that cannot be told."""
    first, following, *_ = *branch, "", ""
    if not first or first.startswith("(") or "[:" in first or following.startswith(("*", "?", "{0")):
        return set(_SOME_CHARACTERS)
    try:
        start = re.compile(first, re.IGNORECASE if ignores_case else 0)
    except re.error:
        return set(_SOME_CHARACTERS)
    return set(filter(start.fullmatch, [*_SOME_CHARACTERS, first]))


def _may_match_nothing(pattern: str) -> bool:
    try:
        return bool(re.fullmatch(re.sub(r"\[:\w+:\]", "x", re.sub(r"\\[ymM]", "", pattern)), ""))
    except re.error:
        return False  # RE2 will say what is wrong
