-- A number that sorts as x does, so that all types fit one column. Bytes would sort five times as slowly.
-- It is the first 16 bytes of DuckDB's sort key, after the mark for NULL. The last key pads a short one.
CREATE OR REPLACE TEMP MACRO __oddduck_sort_key(x) AS
    create_sort_key(x, 'ASC NULLS LAST', 0::UHUGEINT, 'ASC NULLS LAST', '', 'ASC NULLS LAST')[2:17]::BIT::UHUGEINT;

-- A value as text, and its sort key.
CREATE OR REPLACE TEMP MACRO __oddduck_cell(x) AS {
    text: CASE
        WHEN typeof(x) = 'TIMESTAMP WITH TIME ZONE'  -- in UTC: a local time's text may drop its offset's seconds
            THEN coalesce(make_timestamp(epoch_us(TRY_CAST(x AS TIMESTAMPTZ)))::VARCHAR || '+00', x::VARCHAR)
        WHEN typeof(x) NOT IN ('VARCHAR', 'BLOB') THEN x::VARCHAR
    END,
    sort_key: CASE
        WHEN typeof(x) = 'INTERVAL' THEN __oddduck_sort_key(normalized_interval(x::VARCHAR::INTERVAL))
        WHEN typeof(x) = 'TIME WITH TIME ZONE' THEN __oddduck_sort_key(timetz_byte_comparable(x::VARCHAR::TIMETZ))
        WHEN regexp_full_match(typeof(x), '[A-Z_ ]+|DECIMAL[(\d,)]+')
            AND typeof(x) NOT IN ('VARCHAR', 'BLOB', 'VARIANT', 'BIGNUM')
            THEN __oddduck_sort_key(x)
    END
};

-- One row for each source row and chosen column or array element. `text` is NULL for NULL and NaN.
-- `typed_columns` names a result of __oddduck_typed_columns. A scalar's element is 0.
CREATE OR REPLACE TEMP MACRO __oddduck_cells(source, typed_columns, columns, exclude) AS TABLE
WITH __oddduck_wide AS NOT MATERIALIZED (FROM query_table(source)),
__oddduck_packed AS (
    SELECT __oddduck_row AS __oddduck_id, __oddduck_cell(COLUMNS(__oddduck_needed({columns: columns, per: NULL})))
    FROM (SELECT row_number() OVER () - 1 AS __oddduck_row, * FROM __oddduck_wide)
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
__oddduck_all AS (
    SELECT __oddduck_row, place, 0 AS element, text, sort_key
    FROM __oddduck_long
    WHERE sort_key IS NOT NULL
    UNION ALL  -- a BIGNUM may need more than 16 bytes
    SELECT __oddduck_row, place, 0, text, (dense_rank() OVER (ORDER BY text::BIGNUM ASC))::UHUGEINT
    FROM __oddduck_long JOIN (FROM query_table(typed_columns) WHERE value_type = 'BIGNUM') USING (place)
    UNION ALL
    SELECT __oddduck_row, place, element, text, CASE
        WHEN value_type IN ('FLOAT', 'DOUBLE') THEN __oddduck_sort_key(text::DOUBLE)
        WHEN value_type = 'UHUGEINT' THEN text::UHUGEINT
        ELSE __oddduck_sort_key(replace(text, '.', '')::HUGEINT)
    END
    FROM __oddduck_elements
    WHERE NOT list_contains(__oddduck_folded_names(exclude), folded || '[' || element || ']')
        AND (columns IS NULL OR list_has_any(__oddduck_folded_names(columns), [folded, folded || '[' || element || ']']))
)
SELECT * REPLACE (CASE WHEN text = '-0.0' THEN '0.0' WHEN text NOT IN ('nan', '-nan') THEN text END AS text)
FROM __oddduck_all;
