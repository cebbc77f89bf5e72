-- The columns that the two plain SQL functions use, chosen by type alone, and each one's or its elements' type.
CREATE OR REPLACE TEMP MACRO __oddduck_typed_columns(source, columns, exclude) AS TABLE
WITH __oddduck_described AS (FROM query_table(source)),
__oddduck_schema AS (
    SELECT
        column_name,
        column_type,
        __oddduck_folded(column_name) AS folded,
        regexp_replace(column_type, '\[\d*\]$', '') AS value_type,
        value_type != column_type AS is_array,
        TRY_CAST(regexp_extract(column_type, '\[(\d+)\]$', 1) AS BIGINT) AS width,
        regexp_full_match(value_type, 'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)')
            OR regexp_full_match(column_type, 'BIGNUM|BOOLEAN|DATE|TIME[A-Z_ ]*|INTERVAL') AS is_ordered,
        regexp_full_match(folded, 'is_outlier|outlier_(score|rank|columns|subspace|rule|reason|details)') AS is_added
    FROM (DESCRIBE FROM __oddduck_described)
),
__oddduck_given AS (
    SELECT 'columns' AS parameter, unnest(__oddduck_names(columns)) AS given
    UNION ALL
    SELECT 'exclude', unnest(__oddduck_names(exclude))
),
__oddduck_matched AS (
    SELECT
        *,
        folded = __oddduck_folded(given) OR (
            is_array AND folded = regexp_replace(__oddduck_folded(given), '\[[1-9]\d*\]$', '')
            AND coalesce(TRY_CAST(regexp_extract(given, '\[(\d+)\]$', 1) AS BIGINT) <= width, true)
        ) AS is_meant
    FROM __oddduck_given, __oddduck_schema
),
__oddduck_faults AS (
    SELECT format(
        '{} names ''{}'', but the source has no such column. Did you mean ''{}''?',
        parameter, given, arg_max(column_name, jaro_winkler_similarity(folded, lower(given)))
    ) AS fault
    FROM __oddduck_matched
    GROUP BY parameter, given
    HAVING NOT bool_or(is_meant)
    UNION ALL
    SELECT CASE
        WHEN NOT is_ordered THEN format(
            'Column ''{}'' has type {}, which cannot be cut into ranges. Cast it to a number in a CTE.',
            column_name, column_type)
        WHEN is_added THEN format('''{}'' is the name of a column that oddduck adds. Rename it to use it.', given)
        WHEN list_contains(__oddduck_folded_names(exclude), __oddduck_folded(given))
            THEN format('Column ''{}'' is listed in both columns and exclude. Keep it in one.', given)
    END
    FROM __oddduck_matched
    WHERE is_meant AND parameter = 'columns'
    UNION ALL
    SELECT 'columns is empty. Name at least one column, or leave the parameter out.'
    WHERE columns IS NOT NULL AND len(__oddduck_names(columns)) = 0
)
SELECT row_number() OVER (ORDER BY folded ASC)::INTEGER AS place, column_name, folded, value_type, is_array
FROM __oddduck_schema, (SELECT min(fault) AS fault FROM __oddduck_faults)
WHERE CASE
    WHEN fault IS NOT NULL THEN error(fault)
    WHEN list_contains(__oddduck_folded_names(exclude), folded) THEN false
    WHEN columns IS NULL THEN is_ordered AND NOT is_added AND (width IS NOT NULL OR NOT is_array)
    ELSE column_name IN (SELECT column_name FROM __oddduck_matched WHERE is_meant AND parameter = 'columns')
END;
