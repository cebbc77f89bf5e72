CREATE OR REPLACE TEMP MACRO score_outliers(source, model, accept := NULL, min_severity := 'warning') AS TABLE
-- In place of a number, each row has a list that DuckDB cannot fold. It keeps the rows in order, as in judge.sql.
WITH __oddduck_source AS NOT MATERIALIZED (
    SELECT [random()] AS __oddduck_row, * FROM query_table(__oddduck_source_name(source))
),
__oddduck_started AS MATERIALIZED (
    SELECT *, 0 AS __oddduck_rows_sent
    FROM __oddduck_open(
        'score_outliers', {accept: accept, min_severity: min_severity, seed: 0}, model := (FROM __oddduck_model(model))
    )
)
SELECT COLUMNS(__oddduck_unreplaced('score_outliers')), __oddduck_added.*
FROM (
    SELECT
        __oddduck_source.*,
        __oddduck_token,
        __oddduck_score_outliers_results(__oddduck_token, __oddduck_portable(__oddduck_source)) AS __oddduck_added
    FROM __oddduck_source, __oddduck_finish('__oddduck_started')
)
-- Not __oddduck_or_fail: DuckDB 1.5 loses the strings of a struct that passes through coalesce.
WHERE CASE WHEN __oddduck_added IS NULL THEN error(__oddduck_failure(__oddduck_token)) ELSE true END;

COMMENT ON MACRO TABLE score_outliers IS
    'Scores rows by a model from fit_outliers. A row gets the same score and flag in any batch.';
