-- Numbers that sort as the values do, so that all types fit one column. Bytes would sort five times as slowly.
CREATE OR REPLACE TEMP MACRO __oddduck_double_key(x) AS
    CASE WHEN x < 0 THEN ~x::BIT::UBIGINT ELSE abs(x)::BIT::UBIGINT | 9223372036854775808::UBIGINT END;

CREATE OR REPLACE TEMP MACRO __oddduck_key_double(sort_key) AS
    CASE WHEN sort_key >> 63 = 0 THEN (~sort_key)::BIT::DOUBLE ELSE abs(sort_key::BIT::DOUBLE) END;

-- For a type of up to 8 bytes: DuckDB's sort key, without its mark for NULL. The empty text makes it a BLOB.
CREATE OR REPLACE TEMP MACRO __oddduck_sort_key(x) AS (
    create_sort_key(x, 'ASC NULLS LAST', '', 'ASC NULLS LAST')::BIT::UHUGEINT >> 16 & 18446744073709551615::UHUGEINT
)::UBIGINT;

CREATE OR REPLACE TEMP MACRO __oddduck_is_short(value_type) AS regexp_full_match(
    value_type,
    'U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\((\d|1[0-8]),\d+\)|BOOLEAN|DATE|TIME(_NS)?|TIMESTAMP[A-Z_ ]*'
);

-- A value as text, and its sort key if its type is short. A finite double's text is slow to write, and is left empty.
CREATE OR REPLACE TEMP MACRO __oddduck_cell(x) AS {
    text: CASE
        WHEN typeof(x) = 'TIMESTAMP WITH TIME ZONE'  -- in UTC: a local time's text may drop its offset's seconds
            THEN coalesce(make_timestamp(epoch_us(TRY_CAST(x AS TIMESTAMPTZ)))::VARCHAR || '+00', x::VARCHAR)
        WHEN typeof(x) = 'DOUBLE' AND isfinite(TRY_CAST(x AS DOUBLE)) THEN ''
        WHEN typeof(x) NOT IN ('VARCHAR', 'BLOB') THEN x::VARCHAR
    END,
    sort_key: CASE
        WHEN typeof(x) = 'DOUBLE' THEN __oddduck_double_key(TRY_CAST(x AS DOUBLE))
        WHEN __oddduck_is_short(typeof(x)) THEN __oddduck_sort_key(x)
    END
};

-- One number for a column's place and an element of it, since DuckDB sorts by one short key a third faster than by two.
CREATE OR REPLACE TEMP MACRO __oddduck_feature(place, element) AS place * 100000 + element;

-- One row for each source row and chosen column or array element. `text` is NULL for NULL and NaN.
-- `typed_columns` names a result of __oddduck_typed_columns. A scalar's element is 0.
CREATE OR REPLACE TEMP MACRO __oddduck_cells(source, typed_columns, columns, exclude) AS TABLE
WITH __oddduck_wide AS NOT MATERIALIZED (FROM query_table(source)),
__oddduck_numbered AS MATERIALIZED (
    SELECT COLUMNS(__oddduck_needed({columns: columns, per: NULL}))
    FROM (SELECT row_number() OVER () - 1 AS __oddduck_row, * FROM __oddduck_wide)
),
-- The test makes DuckDB store the numbered rows first. Otherwise the one thread that numbers them does all this work.
__oddduck_packed AS (
    SELECT __oddduck_row AS __oddduck_id, __oddduck_cell(COLUMNS(*)) FROM __oddduck_numbered
    WHERE (SELECT count(*) FROM __oddduck_numbered) > 0
),
__oddduck_long AS MATERIALIZED (
    SELECT __oddduck_id AS __oddduck_row, place, __oddduck_value.*
    FROM __oddduck_packed
    UNPIVOT (__oddduck_value FOR __oddduck_column IN (* EXCLUDE (__oddduck_id)))
    JOIN query_table(typed_columns) ON column_name = __oddduck_column
),
__oddduck_elements AS (
    SELECT * EXCLUDE (text), unnest(text::VARCHAR[]) AS text, generate_subscripts(text::VARCHAR[], 1)::INTEGER AS element
    FROM __oddduck_long JOIN (FROM query_table(typed_columns) WHERE is_array) USING (place)
),
-- Arrays and longer types get their keys from their text.
__oddduck_texts AS (
    SELECT __oddduck_row, __oddduck_feature(place, element) AS feature, text, value_type
    FROM __oddduck_elements
    WHERE CASE WHEN element < 100000 THEN true ELSE error('An array has 100,000 elements or more. Slice it in a CTE.') END
        AND NOT list_contains(__oddduck_folded_names(exclude), folded || '[' || element || ']')
        AND (columns IS NULL OR list_has_any(__oddduck_folded_names(columns), [folded, folded || '[' || element || ']']))
    UNION ALL
    SELECT __oddduck_row, __oddduck_feature(place, 0), text, value_type
    FROM __oddduck_long
    JOIN (FROM query_table(typed_columns) WHERE NOT (is_array OR __oddduck_is_short(value_type))) USING (place)
),
__oddduck_all AS (
    SELECT __oddduck_row, __oddduck_feature(place, 0) AS feature, text, sort_key FROM __oddduck_long WHERE sort_key IS NOT NULL
    UNION ALL
    SELECT __oddduck_row, feature, text, __oddduck_double_key(text::DOUBLE)
    FROM __oddduck_texts
    WHERE value_type IN ('FLOAT', 'DOUBLE')
    UNION ALL
    SELECT __oddduck_row, feature, text, (dense_rank() OVER (ORDER BY
        CASE WHEN value_type NOT IN ('INTERVAL', 'TIME WITH TIME ZONE') THEN replace(text, '.', '')::BIGNUM END ASC,
        CASE WHEN value_type = 'INTERVAL' THEN normalized_interval(text::INTERVAL) END ASC,
        CASE WHEN value_type = 'TIME WITH TIME ZONE' THEN timetz_byte_comparable(text::TIMETZ) END ASC
    ))::UBIGINT
    FROM __oddduck_texts
    WHERE value_type NOT IN ('FLOAT', 'DOUBLE')
)
SELECT * REPLACE (CASE WHEN text = '-0.0' THEN '0.0' WHEN text NOT IN ('nan', '-nan') THEN text END AS text)
FROM __oddduck_all;
