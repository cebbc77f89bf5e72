"""Seeded queries of the kinds that BI tools write, over a table that Postgres and DuckDB both can hold."""
# ruff: noqa: E501

import random
import re

TABLE = """
CREATE TABLE facts (
    id INTEGER, small SMALLINT, qty INTEGER, big BIGINT, price DECIMAL(10, 2), rate DECIMAL(18, 6), single REAL,
    weight DOUBLE PRECISION, label TEXT, note TEXT, flag BOOLEAN, day DATE, clock TIME, stamp TIMESTAMP,
    instant TIMESTAMPTZ, span INTERVAL, numbers INTEGER[], doc JSON
);
INSERT INTO facts VALUES
(1, 1, 995, 9007199254740993, 2.50, 0.000125, 0.5, 2.5, 'a', 'Order 12 of 345', true, '2024-01-31', '00:00:00',
    '2024-03-10 02:30:00', '2024-03-09 17:00:00+00', '1 month 2 days 03:04:05', ARRAY[1, 2, 3], '{"a":{"b":1},"k":"x"}'),
(2, -7, -3, -5, -0.05, 1234.567891, 1.25, -0.5, 'B', '  padded  ', false, '2024-02-29', '23:59:59.5',
    '2024-11-03 01:30:00', '2024-11-03 06:30:00+00', '-3 days', ARRAY[2, NULL], '{"a":[10,20],"k":null}'),
(3, 30000, 7, 1700000000000, 19.99, -2.675, 0.1, 0.1, 'a', 'é_ü%x,y,,z', true, '2021-01-03', '12:00:00',
    '2020-12-31 23:59:59.999999', '2024-03-31 01:00:00+00', '36 hours', ARRAY[7], '[1,"two",{"k":3}]'),
(4, 0, 0, 0, 0.00, 0, 0, 0, '', '', false, '1969-12-31', '06:07:08.123456',
    '1999-12-31 12:00:00', '2023-10-29 00:30:00.25+00', '0 seconds', ARRAY[0, 0], '{}'),
(5, 2, 7, 3, 2.50, 0.3, -3.5, 1234567.125, 'c d', 'it''s a "b"\\c', NULL, '2000-12-31', '18:45:00',
    '2001-01-01 00:00:00', '2024-10-26 12:00:00+00', '1 year -1 month 00:00:01.5', ARRAY[3, 1], '{"k":true,"a":2.50}'),
(6, 3, 2, 10, 100.10, 0.1, 1e6, 3.5, 'B', 'ABC abc 7', true, '2023-10-29', '01:02:03',
    '2023-10-29 02:30:00', '2024-03-11 16:00:00+00', '-1 day 02:00:00', ARRAY[5], '{"a":{"b":[1,2]}}');
INSERT INTO facts (id) VALUES (7);
"""
ZONES = ["UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata", "GMT-05:30", "+02:00"]

# What stands between <> is chosen from the list of that name. A list's first line holds its simplest choices.
_GRAMMAR = {
    "int": """id | small | qty | qty | big | 2 | 7 | -3 | 1000 | 0
        (<int> <+> <int>) | <int> / <int> | (<int> % <int>) | -(<int>) | abs(<int>) | <int> <+> <int> * 2 | mod(<int>, 3)
        (<numeric>)::int | CAST(<float> AS bigint) | (<bool>)::int | length(<text>) | strpos(<text>, <text>)
        position('a' IN <text>) | (<date> - <date>) | coalesce(<int>, <int>) | nullif(<int>, <int>) | greatest(<int>, <int>)
        CASE WHEN <bool> THEN <int> ELSE <int> END | width_bucket(<numeric>, 0, 10, 4) | width_bucket(<float>, 10, -2, 3)
        numbers[<few>] | array_length(<array>, 1) | cardinality(<array>) | array_position(<array>, <few>) | ascii(<text>)
        octet_length(<text>) | (<int> & 6) | ((<int>)::text)::bigint | CASE <int> WHEN 7 THEN 1 WHEN 0 THEN 2 END""",
    "few": "1 | 2 | 3 | 0 | -1 | -2 | id | (id - 3)",
    "numeric": """price | rate | price | 2.5 | 0.1 | 1e3 | -0.125 | 100.0 | '7.125'::numeric | qty::numeric
        (<numeric> <+> <numeric>) | (<numeric> <+> <int>) | <numeric> / <int> | <int> / <numeric> | <numeric> / <numeric>
        (<numeric> % 2) | round(<numeric>) | round(<numeric>, <places>) | trunc(<numeric>, <places>) | floor(<numeric>)
        ceil(<numeric>) | abs(<numeric>) | sign(<numeric>) | round(<int>, <places>) | (<float>)::numeric | div(<int>, 2)
        CAST(<numeric> AS decimal(20, 3)) | (<float>)::numeric(20, 2) | coalesce(<numeric>, <int>) | least(<numeric>, <numeric>)
        CASE WHEN <bool> THEN <int> ELSE <numeric> END | extract(<date field> FROM <date>) | nullif(<int>, <numeric>)
        extract(<field> FROM <stamp>) | extract(<field> FROM <instant>) | extract(<span field> FROM <span>)
        extract(<clock field> FROM <clock>) | extract(timezone FROM <instant>) | sqrt(abs(<numeric>)) | power(<numeric>, 2)
        floor(extract(epoch FROM <instant>) / 300) * 300 | ln(abs(<numeric>) + 2) | log(2, abs(<numeric>) + 2)""",
    "places": "0 | 1 | 2 | 4 | -1",
    "float": """weight | single | weight | 2.5::float8 | '0.1'::real | qty::float
        (<float> <+> <float>) | (<float> <+> <int>) | (<numeric> <+> <float>) | <float> / <int> | <int> / <float>
        round(<float>) | round(<int>) | floor(<int>) | ceiling(<float>) | trunc(<float>) | sign(<int>) | abs(<float>)
        CAST(<numeric> AS double precision) | sqrt(<float>) | power(<int>, 2) | (<few> ^ 2) | ln(<float>) | log(<int>)
        exp(<few>) | date_part('<field>', <stamp>) | date_part('<span field>', <span>) | coalesce(<float>, <numeric>)
        round(<int>) / 1000 | ((<int>)::text)::float8""",
    "+": "+ | - | *",
    "text": """label | note | note | 'abc' | 'a,b' | '' | ' x ' | E'two\\nlines'
        (<text> || <text>) | (<text> || <printed>) | concat(<printed>, <text>) | concat_ws('-', <text>, <printed>)
        (<printed>)::text | CAST(<text> AS varchar(3)) | (<text>)::char(2)::text | upper(<text>) | lower(<text>) | initcap(<text>)
        trim(<text>) | ltrim(<text>, 'a ') | btrim(<text>, 'zx') | trim(TRAILING 'c' FROM <text>) | left(<text>, <few>)
        right(<text>, <few>) | substr(<text>, <few>) | substring(<text> FROM <few> FOR <few>) | substring(<text>, <few>, 2)
        substring(<text> FROM <pattern>) | replace(<text>, <text>, 'Z') | lpad(<text>, <few> + 4, <text>) | rpad(<text>, <few>)
        split_part(<text>, ',', <few>) | split_part(<text>, <text>, 1) | repeat(<text>, <few>) | reverse(<text>) | md5(<text>)
        translate(<text>, 'abc', 'x') | overlay(<text> PLACING 'XY' FROM 2) | to_char(<stamp>, <format>)
        to_char(<instant>, <format>) | to_char(<date>, <format>) | regexp_replace(<text>, <pattern>, '[\\&]')
        regexp_replace(<text>, <pattern>, '\\1-', 'gi') | (regexp_match(<text>, <pattern>))::text | quote_ident(<text>)
        (regexp_split_to_array(<text>, <pattern>))::text | (string_to_array(<text>, <text>))::text | quote_literal(<text>)
        array_to_string(<array>, '-') | array_to_string(<array>, '', '*') | format('%s: %L %I', <printed>, <text>, 'a B')
        coalesce(<text>, <text>) | nullif(<text>, '') | greatest(<text>, <text>) | (<json> ->> <key>) | (<json> #>> <path>)
        ((<json>)::jsonb ->> <key>) | json_typeof(<json>) | ((<json>)::jsonb)::text | to_hex(<int>) | chr(<few> + 65)""",
    "printed": """qty | price | flag | weight | single | day | stamp | instant | span | clock | numbers
        <int> | <bool> | <date> | <stamp> | <instant> | <span> | round(<numeric>, 2) | (<text>)::char(4) | <array>""",
    "pattern": r"""'\d+' | '[a-z]' | '^\s+¦\s+$' | '(\w+) (\w+)' | 'a¦ab¦abc' | '[[:alpha:]]+' | 'o.l' | '(b)?c' | '\yof\y' | ',+' | '.+?c'""",
    "format": """'YYYY-MM-DD' | 'FMMonth FMDD, YYYY' | 'Dy DD Mon YY' | 'HH24:MI:SS.MS' | 'IYYY-"W"IW ID' | 'YYYY "Q"Q' | 'hh12:mi am' | 'DAY WW D DDD' | 'yyyymmdd'""",
    "json": """doc | doc | '{"k": "v", "a": [1]}'::json
        (<json> -> <key>) | (<json> #> <path>) | json_build_object('k', <int>, 'a', <stamp>)""",
    "key": "'a' | 'k' | 'b' | 0 | 1 | -1 | '0' | label",
    "path": "'{a,b}' | '{a,1}' | '{2,k}' | (ARRAY['k']::text[])",
    "array": """numbers | numbers | ARRAY[1, 2] | '{3,NULL}'::int[]
        ARRAY[qty, <few>] | (<array> || <array>) | array_append(<array>, <few>) | (<array>)[<few>:<few>] | array_remove(<array>, 2)""",
    "bool": """flag | true | flag
        (<int> <?> <int>) | (<numeric> <?> <numeric>) | (<int> <?> <numeric>) | (<float> <?> <numeric>) | (<text> <?> <text>)
        (<date> <?> <stamp>) | (<instant> <?> <stamp>) | (<instant> <?> <moment>) | (<stamp> <?> <moment>) | (<date> <?> <moment>)
        (<span> <?> <span>) | (<span> <?> <duration>) | (price <?> '2.495') | (<bool> AND <bool>) | (<bool> OR NOT <bool>)
        (<int> IS NULL) | (<bool> IS NOT TRUE) | (<int> IS DISTINCT FROM <int>) | (<int> IN (0, 7, NULL)) | (<text> NOT IN ('a', ''))
        (<numeric> BETWEEN 0 AND 2.5) | (<stamp> NOT BETWEEN <moment> AND <moment>) | (<text> LIKE <like>) | (<text> NOT ILIKE <like>)
        (<text> ~ <pattern>) | (<text> !~* <pattern>) | (<text> SIMILAR TO '(a¦O)%') | (<int> = ANY(<array>)) | (<int> <> ALL(<array>))
        (<int> > ANY(<array>)) | (<text> = ANY('{a,B}')) | (<text> LIKE ANY(ARRAY['a%', '%c'])) | (<array> @> <array>) | (<array> && <array>)
        ((<int>, <text>) <?> (7, 'a')) | (<int> IN (SELECT qty FROM facts)) | ((<text>)::char(5) = 'a ') | (<bool> = 'yes') | (<int>)::int::boolean""",
    "?": "= | <> | < | <= | > | >=",
    "like": r"""'a%' | '%\_%' | '_' | '%b%' | '%\%%' | label || '%'""",
    "moment": """'2024-02-29' | '2024-03-10 02:30' | '2024-11-03T01:30:00' | '2024-03-09 12:00:00-05' | '2023-10-29T00:30:00.250Z' | '2024-07-01 10:00 PST' | '2020-12-31 23:59:59.9999999' | '3/4/2024' | '2024-01-31 12:00 Europe/Oslo' | '2024-01-01 1:00 pm UTC+3'""",
    "date": """day | day | DATE '2024-03-10' | <moment>::date
        (<date> + <few>) | (<date> - <few>) | CAST(<stamp> AS date) | (<instant>)::date | date(<stamp>) | make_date(2024, id, 28)
        to_date(to_char(<date>, 'DD/MM/YYYY'), 'DD/MM/YYYY') | least(<date>, <date>) | ((<stamp>)::text)::date""",
    "clock": """clock | TIME '10:30'
        (<stamp>)::time | (<instant>)::time | (<clock> + <span>)""",
    "stamp": """stamp | stamp | TIMESTAMP <moment>
        (<stamp> <±> <span>) | (<date> <±> <span>) | (<stamp> + <duration>) | (<date> + <clock>) | date_trunc('<unit>', <stamp>)
        (<instant> AT TIME ZONE <zone>) | timezone(<zone>, <instant>) | (<date> AT TIME ZONE <zone>) | CAST(<date> AS timestamp)
        (<instant>)::timestamp | (<stamp>)::timestamp(0) | ((<instant>)::text)::timestamp | coalesce(<stamp>, <date>)
        date_bin('15 min', <stamp>, TIMESTAMP '2001-01-01 00:05')""",
    "instant": """instant | instant | TIMESTAMP WITH TIME ZONE <moment>
        (<instant> <±> <span>) | date_trunc('<unit>', <instant>) | date_trunc('<unit>', <date>) | (<stamp> AT TIME ZONE <zone>)
        date_trunc('<unit>', <instant>, 'Australia/Sydney') | (<stamp>)::timestamptz | (<date>)::timestamptz | to_timestamp(qty * 86400.5)
        greatest(<instant>, <stamp>) | ((<stamp>)::text)::timestamptz | to_timestamp(to_char(<stamp>, 'YYYYMMDDHH24MISS'), 'YYYYMMDDHH24MISS')""",
    "±": "+ | -",
    "zone": "'UTC' | 'America/New_York' | 'europe/berlin' | 'UTC+3' | '+02:00' | 'GMT-05:30' | 'PST' | 'CET' | 'Etc/GMT+4' | INTERVAL '-08:00'",
    "span": """span | span | INTERVAL <duration> | <duration>::interval | INTERVAL '3' month
        (<span> <±> <span>) | (<span> * <few>) | (price * <span>) | (<span> / 7) | (-<span>) | (<stamp> - <stamp>) | (<instant> - <instant>)
        (<instant> - <date>) | (<clock> - <clock>) | age(<stamp>, <stamp>) | age(<instant>, <date>) | (qty || ' <spelling>')::interval
        make_interval(days => id, mins => 90) | date_trunc('hour', <span>) | (extract(dow FROM <date>) * INTERVAL '1 day')""",
    "duration": """'<amount> <spelling>' | '<amount> <spelling>' | '1 day 02:03:04' | '-1 mon +3 days' | '1-6' | 'P1Y2M3DT4H' | '@ 2 hr 30 min ago' | '90' | '3 4:05' | '1d12h'""",
    "amount": "1 | 2 | -1 | 1.5 | 36 | 0.25",
    "spelling": "mons | month | min | m | hr | hours | yr | years | d | days | w | weeks | sec | ms | decade",
    "unit": "second | minute | hour | day | week | month | quarter | year | decade | century | mon",
    "date field": "year | month | day | quarter | week | dow | isodow | doy | isoyear | epoch | decade | century",
    "clock field": "hour | minute | second | milliseconds | microseconds | epoch",
    "field": "<date field> | <clock field>",
    "span field": "<clock field> | year | month | day",
    "value": "<int> | <numeric> | <numeric> | <float> | <text> | <text> | <bool> | <bool> | <date> | <stamp> | <instant> | <span> | <array> | <clock>",
    "number": "<int> | <numeric> | <float>",
    "sorted": "<int> | <numeric> | <text> | <date> | <instant>",
    "dimension": "label | flag | qty / 5 | price / 2 | date_trunc('year', stamp) | extract(year FROM day) | qty > 5",
    "total": """count(*) | sum(qty) | avg(price)
        sum(<number>) | avg(<number>) | min(<sorted>) | max(<sorted>) | count(DISTINCT <sorted>) | sum(<span>) | avg(<span>)
        sum(<int>) / count(*) | round(sum(<int>)) / 1000 | round(avg(<int>), 2) | sum(<numeric>) / nullif(sum(<int>), 0)
        100.0 * count(*) FILTER (WHERE <bool>) / count(*) | avg(DISTINCT <int>) | stddev(<number>) | var_pop(<number>)
        corr(<number>, weight) | regr_slope(weight, <number>) | bool_and(<bool>) | every(<bool>) | array_agg(<int> ORDER BY id DESC)
        string_agg(<text>, ', ' ORDER BY id) | string_agg(DISTINCT label, '+' ORDER BY label DESC)
        percentile_cont(<share>) WITHIN GROUP (ORDER BY <number> <direction>)
        percentile_disc(<share>) WITHIN GROUP (ORDER BY <sorted> <direction>) | mode() WITHIN GROUP (ORDER BY <sorted> <direction>)
        coalesce(sum(<int>), 0.5) | max(<stamp>) - min(<stamp>) | json_agg(<int> ORDER BY id) | count(*) / sum(count(*)) OVER ()""",
    "share": "0.5 | 0.25 | 0.9 | 0.5 | ARRAY[0.1, 0.5]",
    "direction": " | DESC | ASC NULLS FIRST | DESC NULLS LAST",
    "windowed": """row_number() OVER (ORDER BY id)
        <ranking>() OVER (<partition> ORDER BY <sorted> <direction>) | ntile(3) OVER (ORDER BY <sorted>, id)
        <summary>(<number>) OVER (<partition>) | <summary>(<number>) OVER (<partition> ORDER BY <sorted> <direction>)
        <summary>(<number>) OVER (ORDER BY id <frame>) | lag(<sorted>) OVER (<partition> ORDER BY id) | lead(<int>, 2, 0.5) OVER (ORDER BY id)
        last_value(<sorted>) OVER (ORDER BY id <frame>) | nth_value(<sorted>, 2) OVER (ORDER BY id) | <int> / sum(<int>) OVER ()
        count(*) OVER (ORDER BY stamp RANGE BETWEEN INTERVAL '8 mons' PRECEDING AND CURRENT ROW)""",
    "ranking": "rank | dense_rank | percent_rank | cume_dist",
    "summary": "sum | avg | min | count",
    "partition": " | PARTITION BY label | PARTITION BY <bool>",
    "frame": "ROWS 2 PRECEDING | ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING | RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW | GROUPS 1 PRECEDING",
    "set": "UNION | UNION ALL | EXCEPT | INTERSECT | EXCEPT ALL",
    "query": """SELECT id, <value> FROM facts ORDER BY id
        SELECT id, <value> FROM facts ORDER BY id | SELECT id, <value> FROM facts ORDER BY id | SELECT id, <value> FROM facts ORDER BY id
        SELECT id, <value> FROM facts ORDER BY id | SELECT id, <value> FROM facts ORDER BY id | SELECT id, <value> FROM facts ORDER BY id
        SELECT id FROM facts WHERE <bool> ORDER BY 1 | SELECT <total> FROM facts | SELECT <total> FROM facts WHERE <bool>
        SELECT <dimension> AS k, <total> FROM facts GROUP BY 1 ORDER BY k <direction>
        SELECT label, flag, grouping(label, flag), <total> FROM facts GROUP BY <grouping> ORDER BY 3, 1, 2
        SELECT label, <total> AS qty FROM facts GROUP BY label HAVING sum(qty) <?> 7 ORDER BY label
        SELECT id, <windowed> FROM facts ORDER BY id | SELECT id, <windowed> FROM facts ORDER BY id
        SELECT <sorted> AS k FROM facts ORDER BY k <direction> <limit> | SELECT DISTINCT <sorted> FROM facts ORDER BY 1 <direction>
        SELECT DISTINCT ON (label) label, id FROM facts ORDER BY label, <sorted> <direction>, id
        SELECT <number> AS n FROM facts <set> SELECT <number> FROM facts ORDER BY n
        SELECT id, n / 2, round(n) FROM (SELECT id, <number> AS n FROM facts) AS q ORDER BY id
        WITH q(k, n) AS (SELECT label, sum(<number>) FROM facts GROUP BY 1) SELECT k, n / 3, n * 1.5 FROM q ORDER BY k
        SELECT id, (SELECT <total> FROM facts WHERE id <= o.id) FROM facts AS o ORDER BY id
        SELECT * FROM (SELECT <int> AS a, label FROM facts) AS l <join> (SELECT DISTINCT 1 AS b, label FROM facts WHERE <bool>) AS r USING (label) ORDER BY 1, 2, 3
        SELECT id, n / 2, place FROM facts, unnest(<array>) WITH ORDINALITY AS u(n, place) ORDER BY id, place
        SELECT id, g FROM facts, generate_series(<date>, DATE '2024-04-01', INTERVAL '5 mons') AS g ORDER BY 1, 2
        SELECT id, generate_series(1, <few>) / 2 FROM facts ORDER BY 1, 2 | SELECT id, regexp_matches(<text>, <pattern>, 'g') FROM facts ORDER BY 1, 2""",
    "grouping": "ROLLUP (label, flag) | CUBE (label, flag) | GROUPING SETS ((label), (flag), ()) | label, ROLLUP (flag)",
    "limit": " | LIMIT 3 OFFSET 1 | LIMIT ALL | FETCH FIRST 2 ROWS WITH TIES | OFFSET 2 ROWS FETCH NEXT ROW WITH TIES | OFFSET 5",
    "join": "JOIN | LEFT JOIN | FULL JOIN",
}
_CHOICES = {
    name: [[choice.strip().replace("¦", "|") for choice in line.split(" | ")] for line in text.splitlines()]
    for name, text in _GRAMMAR.items()
}
_SLOT = re.compile("<({})>".format("|".join(map(re.escape, _GRAMMAR))))
_DEEPEST = 3


def queries(seed, count):
    """Pairs of a time zone and a query."""
    chance = random.Random(seed)

    def grow(name, depth):
        simplest, *others = _CHOICES[name]
        is_simple = not others or (name != "query" and chance.random() < depth / _DEEPEST)
        choice = chance.choice(simplest if is_simple else [each for line in others for each in line])
        return _SLOT.sub(lambda slot: grow(slot[1], depth + bool(others)), choice)

    return [(chance.choice(ZONES), grow("query", -1)) for _ in range(count)]
