"""Regular expressions for SQL. They are written for RE2, which DuckDB and Arrow both use."""

import re


def regex(pattern: str) -> str:
    """A portable pattern as a SQL literal."""
    return "'" + portable(pattern).replace("'", "''") + "'"


def portable(pattern: str) -> str:
    """Rewrite a pattern without the syntax that other engines lack."""

    def either_case(match: re.Match[str]) -> str:
        return "(" + "".join(f"[{each}{each.upper()}]" if each.isalpha() else each for each in match[1]) + ")"

    pattern = pattern.replace("[:^ascii:]", r"\x{80}-\x{10ffff}")
    pattern = re.sub(r"\\x\{(\w+)\}", lambda match: chr(int(match[1], 16)), pattern)
    return re.sub(r"\(\?i:((?:[^()]|\([^()]*\))*)\)", either_case, pattern)
