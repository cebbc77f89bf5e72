-- Runs a function that returns a table of its own. One row: the token of the finished call.
CREATE OR REPLACE TEMP MACRO __oddduck_summarise(source, function_name, options, model := NULL) AS TABLE
WITH __oddduck_source AS NOT MATERIALIZED (
    SELECT row_number() OVER () - 1 AS __oddduck_row, * FROM query_table(__oddduck_source_name(source))
),
__oddduck_started AS MATERIALIZED (FROM __oddduck_open(function_name, options, model := model)),
__oddduck_sent AS (
    SELECT __oddduck_send(struct_pack(*COLUMNS(__oddduck_needed(options))), __oddduck_token) AS __oddduck_is_kept
    FROM __oddduck_source, __oddduck_started
),
__oddduck_ended AS (
    FROM (SELECT count(__oddduck_is_kept) AS __oddduck_rows_sent FROM __oddduck_sent), __oddduck_started
)
FROM __oddduck_finish('__oddduck_ended');
