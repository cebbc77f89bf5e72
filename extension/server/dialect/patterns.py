"""Postgres's regular expressions as RE2's, and the operators and functions that take a pattern."""

import re
from collections.abc import Iterator
from itertools import combinations

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.casts import convert
from oddduck.server.dialect.constants import constant_text, required_text
from oddduck.server.dialect.nodes import Rule, call, cast, own, string, type_of, typed
from oddduck.server.dialect.output import text_of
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


def _re2(pattern: str, flags: str = "", span_matters: bool = False) -> str:
    """Translate a pattern for RE2. Of several ways to match, Postgres takes the longest and RE2 the first."""
    if set(flags) - set("gic"):
        raise unsupported("Of the flags of a regular expression, g, i and c are supported.")
    tokens = _TOKEN.findall(pattern)
    if span_matters:
        if len({found[2] for token in tokens if (found := _QUANTIFIER.fullmatch(token))}) > 1:
            raise unsupported("A pattern cannot have both greedy and lazy quantifiers on this server.")
        tokens = _TOKEN.findall(_longest_first(iter(tokens), "i" in flags))
    ignores_case = flags.rfind("i") > flags.rfind("c")
    return ("(?si)" if ignores_case else "(?s)") + "".join(map(_re2_token, tokens))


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


def _for_extraction(pattern: exp.Expr, flags: str) -> tuple[str, int]:
    """The pattern for RE2, and the number of its groups."""
    text = required_text(pattern, "This pattern", "x")
    translated = _re2(text, flags, span_matters=True)
    tokens = _TOKEN.findall(text)
    if "g" in flags and _may_match_nothing(text) and (tokens[:1] != ["^"] or "|" in tokens):
        raise unsupported("A pattern that is used repeatedly must not match the empty string on this server.")
    return translated, tokens.count("(")


def _may_match_nothing(pattern: str) -> bool:
    try:
        return bool(re.fullmatch(re.sub(r"\[:\w+:\]", "x", re.sub(r"\\[ymM]", "", pattern)), ""))
    except re.error:
        return False  # RE2 will say what is wrong


def _flags(flags: exp.Expr | None) -> str:
    return "" if flags is None else required_text(flags, "The flags of a pattern")


def _subject(value: exp.Expr) -> exp.Expr:
    """The text to match, with the padding of a `character`."""
    return text_of(value) if type_of(value).is_text else convert(value, pg.TEXT)


def matches(value: exp.Expr, pattern: exp.Expr, flags: exp.Expr | None = None) -> exp.Expr:
    text = constant_text(pattern)
    translated = (
        own("portable_pattern", _re2("", _flags(flags)), pattern) if text is None else _re2(text, _flags(flags))
    )
    return typed(call("regexp_matches", _subject(value), translated), pg.BOOL)


def first_match(value: exp.Expr, pattern: exp.Expr) -> exp.Expr:
    """What `substring(value FROM pattern)` gives: the first group, or else the whole match."""
    translated, groups = _for_extraction(pattern, "")
    matched = call("regexp_extract_all", convert(value, pg.TEXT), translated, min(groups, 1))
    return typed(call("list_extract", matched, 1), pg.TEXT)


def _all_matches(value: exp.Expr, pattern: exp.Expr, flags: str) -> exp.Expr:
    """A list with the groups of each match."""
    translated, groups = _for_extraction(pattern, flags)
    numbers = range(1, groups + 1) if groups else [0]
    columns = [call("regexp_extract_all", convert(value.copy(), pg.TEXT), translated, each) for each in numbers]
    return own("transposed", exp.Array(expressions=columns))


def _regexp_match(value: exp.Expr, pattern: exp.Expr, flags: exp.Expr | None = None) -> exp.Expr:
    return typed(call("list_extract", _all_matches(value, pattern, _flags(flags)), 1), pg.TEXT.array)


def _regexp_matches(value: exp.Expr, pattern: exp.Expr, flags: exp.Expr | None = None) -> exp.Expr:
    found = _all_matches(value, pattern, _flags(flags))
    return typed(call("unnest", found if "g" in _flags(flags) else call("list_slice", found, 1, 1)), pg.TEXT.array)


def _whole_matches(value: exp.Expr, pattern: exp.Expr) -> exp.Expr:
    return call("regexp_extract_all", convert(value, pg.TEXT), _for_extraction(pattern, "g")[0])


def _regexp_replace(value: exp.Expr, pattern: exp.Expr, new: exp.Expr, flags: exp.Expr | None = None) -> exp.Expr:
    translated, groups = _for_extraction(pattern, _flags(flags))

    def reference(found: re.Match[str]) -> str:
        if found[1] in "123456789" and found[1]:
            return found[0] if int(found[1]) <= groups else ""
        return {"&": r"\0", "\\": r"\\"}.get(found[1], "\\" + found[0])

    text = constant_text(new)
    new = own("plain_replacement", new) if text is None else string(re.sub(r"\\(.?)", reference, text))
    options = ["g"] * ("g" in _flags(flags))
    return typed(call("regexp_replace", convert(value, pg.TEXT), translated, new, *options), pg.TEXT)


def _regexp_split(value: exp.Expr, pattern: exp.Expr, flags: exp.Expr | None = None) -> exp.Expr:
    translated, _ = _for_extraction(pattern, _flags(flags) + "g")
    return typed(call("string_split_regex", convert(value, pg.TEXT), translated), pg.TEXT.array)


def _like(node: exp.Like | exp.ILike) -> exp.Expr | None:
    """Translate LIKE, in which a backslash escapes by default."""
    node.set("this", _subject(node.this))
    if isinstance(node.expression, exp.Any | exp.All):
        return _like_each(node)
    text = constant_text(node.expression)
    if (text is not None and "\\" not in text) or isinstance(node.parent, exp.Escape):
        return None
    return typed(exp.Escape(this=node, expression=string("\\")), pg.BOOL)


def _like_each(node: exp.Like | exp.ILike) -> exp.Expr:
    patterns = convert(node.expression.this.unnest(), pg.TEXT.array)
    if not isinstance(patterns, exp.Array) or not patterns.expressions:
        raise unsupported("LIKE ANY and LIKE ALL need an array that is written out on this server.")
    tests = [
        type(node)(this=node.this.copy(), expression=each, negate=node.args.get("negate"))
        for each in patterns.expressions
    ]
    join = exp.or_ if isinstance(node.expression, exp.Any) else exp.and_
    return typed(exp.paren(join(*[_like(each) or each for each in tests])), pg.BOOL)


def _similar_to(node: exp.SimilarTo) -> exp.Expr:
    if isinstance(node.parent, exp.Escape):
        raise unsupported("SIMILAR TO takes no ESCAPE on this server. Use ~ instead.")
    meanings = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
    tokens = _TOKEN.findall(required_text(node.expression, "The pattern of SIMILAR TO"))
    pattern = _re2("".join(meanings.get(token, token) for token in tokens))
    return typed(call("regexp_full_match", _subject(node.this), pattern), pg.BOOL)


OPERATORS: dict[type[exp.Expr], Rule] = {
    exp.ILike: _like,
    exp.Like: _like,
    exp.RegexpILike: lambda node: matches(node.this, node.expression, string("i")),
    exp.RegexpLike: lambda node: matches(node.this, node.expression),
    exp.SimilarTo: _similar_to,
}
FUNCTIONS: dict[str, Rule] = {
    "regexp_count": lambda value, pattern: cast(call("len", _whole_matches(value, pattern)), pg.INT4),
    "regexp_like": matches,
    "regexp_match": _regexp_match,
    "regexp_matches": _regexp_matches,
    "regexp_replace": _regexp_replace,
    "regexp_substr": lambda value, pattern: typed(call("list_extract", _whole_matches(value, pattern), 1), pg.TEXT),
    "regexp_split_to_array": _regexp_split,
    "regexp_split_to_table": lambda *arguments: typed(call("unnest", _regexp_split(*arguments)), pg.TEXT),
}
