-- Bytes that sort as x, and then as y. The last key makes them a BLOB, where short ones would be a number.
CREATE OR REPLACE TEMP MACRO __oddduck_sort_key(x, y := false) AS
    create_sort_key(x, 'ASC NULLS LAST', y, 'ASC NULLS LAST', '', 'ASC NULLS LAST');

-- A value as text, and as bytes that sort as DuckDB compares it, so that all types fit one column.
CREATE OR REPLACE TEMP MACRO __oddduck_cell(x) AS {
    text: CASE
        WHEN typeof(x) = 'TIMESTAMP WITH TIME ZONE'  -- in UTC: a local time's text may drop its offset's seconds
            THEN coalesce(make_timestamp(epoch_us(TRY_CAST(x AS TIMESTAMPTZ)))::VARCHAR || '+00', x::VARCHAR)
        WHEN typeof(x) NOT IN ('VARCHAR', 'BLOB') THEN x::VARCHAR
    END,
    sort_key: CASE
        WHEN typeof(x) = 'INTERVAL' THEN __oddduck_sort_key(normalized_interval(x::VARCHAR::INTERVAL))
        WHEN typeof(x) = 'TIME WITH TIME ZONE' THEN __oddduck_sort_key(timetz_byte_comparable(x::VARCHAR::TIMETZ))
        WHEN regexp_full_match(typeof(x), '[A-Z_ ]+|DECIMAL[(\d,)]+') AND typeof(x) NOT IN ('VARCHAR', 'BLOB', 'VARIANT')
            THEN __oddduck_sort_key(x)
    END
};

-- One row for each source row and chosen column or array element. `text` is NULL for NULL and NaN.
CREATE OR REPLACE TEMP MACRO __oddduck_cells(source, columns, exclude) AS TABLE
WITH __oddduck_wide AS NOT MATERIALIZED (FROM query_table(source)),
__oddduck_packed AS (
    SELECT __oddduck_cell(COLUMNS(lambda __oddduck_name:
        __oddduck_may_need(__oddduck_name, {columns: columns, per: NULL})))
    FROM __oddduck_number('__oddduck_wide')
),
__oddduck_long AS (
    SELECT __oddduck_id AS __oddduck_row, __oddduck_column AS column_name, __oddduck_value.*
    FROM (SELECT __oddduck_row['text']::BIGINT AS __oddduck_id, * FROM __oddduck_packed)
    UNPIVOT (__oddduck_value FOR __oddduck_column IN (* EXCLUDE (__oddduck_id)))
),
__oddduck_split AS (
    SELECT
        * EXCLUDE (text, texts),
        unnest(texts) AS text,
        unnest(CASE WHEN is_array THEN generate_series(1, len(texts)) END) AS element
    FROM (
        SELECT *, CASE WHEN is_array THEN text::VARCHAR[] ELSE [text] END AS texts
        FROM __oddduck_long JOIN __oddduck_typed_columns('__oddduck_wide', columns, exclude) USING (column_name)
    )
)
SELECT
    __oddduck_row,
    {folded: folded, element: element} AS name_order,
    concat(column_name, '[' || element || ']') AS name,
    concat('"', replace(column_name, '"', '""'), '"', '[' || element || ']') AS identifier,
    value_type,
    CASE WHEN text = '-0.0' THEN '0.0' WHEN text NOT IN ('nan', '-nan') THEN text END AS text,
    CASE
        WHEN is_array THEN __oddduck_sort_key(text::DOUBLE, TRY_CAST(replace(text, '.', '') AS HUGEINT))
        ELSE sort_key
    END AS sort_key
FROM __oddduck_split
WHERE NOT is_array OR (
    NOT list_contains(__oddduck_folded_names(exclude), folded || '[' || element || ']')
    AND (columns IS NULL OR list_has_any(__oddduck_folded_names(columns), [folded, folded || '[' || element || ']']))
);
