CREATE OR REPLACE TEMP MACRO score_outliers(source, model) AS TABLE
WITH __oddduck_source AS NOT MATERIALIZED (FROM query_table(source)),
__oddduck_model AS (
    -- A table that is no model gives only the marker, and Python then says so.
    SELECT COLUMNS('^(__oddduck_marker|format_version|group_number|part|numbers|texts)$')
    FROM (SELECT true AS __oddduck_marker, * FROM query_table(model))
),
__oddduck_loaded AS MATERIALIZED (
    FROM __oddduck_open(
        '__oddduck_source', 'score_outliers', {columns: NULL, exclude: NULL, per: NULL, seed: 0},
        model := (SELECT list(__oddduck_model) FROM __oddduck_model),
        collations := (FROM __oddduck_collations('__oddduck_source'))
    )
),
__oddduck_scored_rows AS (
    SELECT *, __oddduck_scored(__oddduck_call, __oddduck_values) AS __oddduck_added
    FROM __oddduck_pack('__oddduck_source', '__oddduck_loaded', {columns: NULL, per: 'any'})
)
SELECT * EXCLUDE (__oddduck_added), __oddduck_added.*
FROM (
    SELECT COLUMNS(lambda __oddduck_name: lower(__oddduck_name) NOT IN (
        '__oddduck_call', '__oddduck_values',
        'outlier_score', 'outlier_columns', 'is_outlier', 'outlier_reason', 'outlier_details'
    ))
    FROM __oddduck_scored_rows
    -- Not coalesce: DuckDB 1.5 loses the strings of a struct that passes through it.
    WHERE CASE WHEN __oddduck_added IS NULL THEN error(__oddduck_failure(__oddduck_call)) ELSE true END
);

COMMENT ON MACRO TABLE score_outliers IS
    'Scores rows by a model from fit_outliers. A row gets the same score and flag in any batch.';
