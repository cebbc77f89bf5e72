-- Runs a function that adds columns to source rows.
--   results: calls the function's UDF, as in __oddduck_NAME_results(__oddduck_token, __oddduck_place)
--   picks: whether it returns chosen rows in an order of its own, as any does with `top`
--   rereads: whether a source too large for Python to hold is read again for the picked rows, rather than kept
--
-- Each SELECT over the source's columns costs planning time, and so does each query_table. Hence one macro, in
-- which DuckDB binds only the CTEs that the call reaches.
CREATE OR REPLACE TEMP MACRO __oddduck_judge(
    source, function_name, options, results, picks := false, rereads := false, model := NULL
) AS TABLE
WITH __oddduck_read_twice AS NOT MATERIALIZED (FROM query_table(__oddduck_source_name(source))),
__oddduck_source AS NOT MATERIALIZED (
    SELECT row_number() OVER () - 1 AS __oddduck_row, *
    FROM query_table(CASE WHEN __oddduck_rereads(source, rereads) THEN '__oddduck_read_twice' ELSE __oddduck_source_name(source) END)
),
__oddduck_started AS MATERIALIZED (
    FROM __oddduck_open(function_name, options, model := model, rereads := __oddduck_rereads(source, rereads))
),
__oddduck_kept AS MATERIALIZED (
    SELECT __oddduck_source.* FROM __oddduck_source, __oddduck_started
    WHERE __oddduck_send(struct_pack(*COLUMNS(__oddduck_needed(options))), __oddduck_token)
),
__oddduck_ended AS (FROM (SELECT count(*) AS __oddduck_rows_sent FROM __oddduck_kept), __oddduck_started),
__oddduck_finished AS MATERIALIZED (FROM __oddduck_finish('__oddduck_ended')),

-- DuckDB lets a long chunk overtake a short one in a join or filter, unless the rows hold a list. The list also makes
-- them the wider side, so that they are streamed in order, and not stored, even if DuckDB expects only one.
__oddduck_every_row AS (
    SELECT *, __oddduck_list[1] AS __oddduck_place, results AS __oddduck_added
    FROM (SELECT *, [__oddduck_row] AS __oddduck_list FROM __oddduck_kept), __oddduck_finished
),

__oddduck_kept_picks AS (SELECT __oddduck_token, 0 AS __oddduck_rows_found FROM __oddduck_finished),
__oddduck_picked_from_kept AS (
    SELECT *, results AS __oddduck_added
    FROM (
        FROM __oddduck_kept JOIN __oddduck_picks('__oddduck_kept_picks') USING (__oddduck_row)
        ORDER BY __oddduck_place ASC
    )
),

-- What is joined to no row is not read. The window keeps the rows in order on one thread. It differs from the
-- first, since DuckDB would store a subplan that occurs twice.
__oddduck_found AS MATERIALIZED (
    FROM (
        SELECT
            __oddduck_or_fail(__oddduck_locate(
                __oddduck_token, __oddduck_portable(struct_pack(*COLUMNS(__oddduck_needed(options))))
            ), __oddduck_token) AS __oddduck_row,
            * EXCLUDE (__oddduck_row, __oddduck_token)
        FROM
            (SELECT rank() OVER () AS __oddduck_row, * FROM __oddduck_read_twice),
            (FROM __oddduck_finished WHERE __oddduck_wants_reread(__oddduck_token))
    )
    WHERE __oddduck_row >= 0
),
__oddduck_found_picks AS (FROM (SELECT count(*) AS __oddduck_rows_found FROM __oddduck_found), __oddduck_finished),
__oddduck_picked_from_either AS (
    SELECT *, results AS __oddduck_added
    FROM (
        FROM (FROM __oddduck_kept UNION ALL FROM __oddduck_found)
        JOIN __oddduck_picks('__oddduck_found_picks') USING (__oddduck_row)
        ORDER BY __oddduck_place ASC
    )
)

SELECT COLUMNS(__oddduck_unreplaced(function_name)), __oddduck_added.*
FROM query_table(CASE
    WHEN options['top'] IS NULL AND NOT picks THEN '__oddduck_every_row'
    WHEN __oddduck_rereads(source, rereads) THEN '__oddduck_picked_from_either'
    ELSE '__oddduck_picked_from_kept'
END)
-- Always true. The results are then fetched even if unused, which keeps that list and lets Python drop the call.
WHERE __oddduck_added IS NOT NULL;
