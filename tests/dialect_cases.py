"""Rows, and conditions on them of every kind that a rule may hold. Each selects some rows, but not all."""

ROWS = """SELECT n, i::DOUBLE AS x, (n / 10)::FLOAT AS single, (10000000000000000000 + n)::DECIMAL(38, 0) AS huge, text,
        TIMESTAMP '2021-11-07 00:30:00.25' + to_hours(n) AS plain, DATE '2021-11-05' + n AS day,
        TIMESTAMPTZ '2021-11-07 04:30:00+00' + to_hours(n) AS zoned
    FROM (VALUES (0, '1', '12.5'), (1, 'nan', '($1,200)'), (2, '-inf', 'NA'), (3, NULL, 'a12')) AS v(n, i, text)"""
CONDITIONS = [
    "coalesce(isnan(x), true)",
    "isinf(x)",
    "single = '0.1'::FLOAT",
    "huge > '10000000000000000001'::HUGEINT",
    "CAST(CAST(huge AS HUGEINT) - 10000000000000000000 AS DOUBLE) > 1",
    "TRY_CAST(text AS DOUBLE) > 1",
    r"regexp_replace(regexp_replace(text, '[$,]', '', 'g'), '^\((.*)\)$', '-\1', 'g') = '-1200'",
    "regexp_matches(text, '12')",
    "regexp_full_match(text, '12|NA')",
    "regexp_full_match(text, '(?i)na|A12')",
    r"regexp_matches(text, '[\x{4e}-\x{4f}]')",
    "regexp_full_match(text, '(?s).*[a-z[:^ascii:]].*')",
    """text COLLATE "binary" = 'NA'""",
    "zoned >= '2021-11-07 06:00:00+00'::TIMESTAMPTZ",
    "plain > '2021-11-07 02:00:00'::TIMESTAMP_NS",
    "epoch(plain) = 1636248600.25",
    "epoch(zoned) - epoch(day) < 100000",
    "hour(make_timestamp(epoch_us(zoned))) = 6",
]

# Texts and conditions on which the engines' own regular expressions disagree.
TEXTS = [
    "12",
    "12\n",
    "12\r",
    "12\u2028",
    " 12",
    "\u200312",
    "\x0b12",
    "\u0661\u0662",
    "é2",
    "1\n2",
    "1\r2",
    "1.2",
    "$]",
]
PATTERN_CONDITIONS = [
    *(
        f"regexp_full_match(text, '{pattern}')"
        for pattern in (
            r"\d+",
            r"\s*12",
            r"[\s\d]+",
            r"\S+",
            r"[^\s]+",
            r"\w+",
            r"\D+2",
            "1.2",
            r"1\.2",
            "[$.]]",
            "(?s)1.2",
        )
    ),
    r"regexp_matches(text, '2$')",
    r"regexp_replace(text, '^\s+|2$', '', 'g') = '1'",
]


def selected_texts(con, condition):
    found = con.execute(f"SELECT text FROM unnest(?) AS t(text) WHERE {condition}", [TEXTS]).fetchall()
    assert 0 < len(found) < len(TEXTS)
    return {text for (text,) in found}


def selected_in_duckdb(con, condition):
    found = con.execute(f"SELECT n FROM ({ROWS}) WHERE {condition} ORDER BY n").fetchall()
    assert 0 < len(found) < 4
    return found
