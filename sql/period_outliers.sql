CREATE OR REPLACE TEMP MACRO period_outliers(
    source,
    time_column := NULL, every := 'day', until := NULL, top := NULL, explain := 1000, accept := NULL,
    columns := NULL, exclude := NULL, per := NULL, roles := NULL, seed := 0, skip := NULL, min_severity := 'warning'
) AS TABLE
WITH __oddduck_read AS NOT MATERIALIZED (FROM query_table(__oddduck_source_name(source))),
__oddduck_source AS (SELECT NULL AS __oddduck_row, * FROM __oddduck_read),
__oddduck_started AS MATERIALIZED (
    FROM __oddduck_open('period_outliers', {
        time_column: time_column, every: every, top: top, explain: explain, accept: accept, min_severity: min_severity,
        until: coalesce(__oddduck_timestamp(until)::VARCHAR, until::VARCHAR), skip: skip,
        time_zone: current_setting('TimeZone'), columns: columns, exclude: exclude, per: per, roles: roles, seed: seed
    })
),
__oddduck_numbered AS (
    SELECT
        *,
        row_number() OVER () - 1 AS __oddduck_row,
        dense_rank() OVER (ORDER BY __oddduck_key ASC NULLS LAST) AS __oddduck_group
    FROM (
        SELECT *, struct_pack(*COLUMNS('^__oddduck_key_')) AS __oddduck_key
        FROM __oddduck_summaries(
            '__oddduck_read',
            {time_column: time_column, every: every, columns: columns, exclude: exclude, per: per, roles: roles},
            CASE WHEN per IS NOT NULL OR lower(every::VARCHAR) IN ('minute', 'hour') THEN 'thin' ELSE 'plain' END
        )
        WHERE coalesce(__oddduck_period <= __oddduck_timestamp(until), true)
    )
),
__oddduck_kept AS MATERIALIZED (
    SELECT
        COLUMNS('^__oddduck_key_(.*)') AS "\1",
        __oddduck_row,
        __oddduck_send({
            __oddduck_row: __oddduck_row,
            "group": __oddduck_group,
            period: CASE WHEN isfinite(__oddduck_period) THEN __oddduck_period END,
            summary: __oddduck_summary
        }, __oddduck_token) AS __oddduck_is_kept
    FROM __oddduck_numbered, __oddduck_started
),
__oddduck_ended AS (FROM (SELECT count(__oddduck_is_kept) AS __oddduck_rows_sent FROM __oddduck_kept), __oddduck_started),
__oddduck_finished AS MATERIALIZED (SELECT *, 0 AS __oddduck_rows_found FROM __oddduck_finish('__oddduck_ended')),
-- The period that an empty table lacks belongs to no summary.
__oddduck_picked AS (
    SELECT *, __oddduck_period_outliers_results(__oddduck_token, __oddduck_place) AS __oddduck_added
    FROM (
        FROM __oddduck_kept RIGHT JOIN __oddduck_picks('__oddduck_finished') USING (__oddduck_row)
        ORDER BY __oddduck_place ASC
    )
)
SELECT COLUMNS(lambda __oddduck_name: NOT starts_with(__oddduck_name, '__oddduck_'))
FROM (SELECT *, __oddduck_added.* FROM __oddduck_picked);

COMMENT ON MACRO TABLE period_outliers IS
    'Sums up each day or other period, and flags a load that is missing, partial, doubled or unlike the others.';
