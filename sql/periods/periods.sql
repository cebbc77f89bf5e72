-- A date or timestamp, in the session's time zone if it has one. Other columns count only if they are `is_named`.
CREATE OR REPLACE TEMP MACRO __oddduck_moment(x, is_named) AS CASE
    WHEN typeof(x) = 'DATE' OR regexp_matches(typeof(x), '^TIMESTAMP[A-Z_ ]*$') OR is_named THEN TRY_CAST(x AS TIMESTAMP)
END;

-- Python refuses an unknown unit, in better words than date_trunc.
CREATE OR REPLACE TEMP MACRO __oddduck_unit(every) AS
    if(lower(every::VARCHAR) IN ('minute', 'hour', 'week', 'month', 'quarter', 'year'), lower(every::VARCHAR), 'day');

-- One row for each `per` group and period that has rows; rows without a time have the period NULL.
-- __oddduck_none spares COLUMNS from matching nothing.
CREATE OR REPLACE TEMP MACRO __oddduck_summaries(source, options) AS TABLE
WITH __oddduck_padded AS (SELECT *, false AS __oddduck_none FROM query_table(source)),
__oddduck_chosen AS (
    SELECT
        COLUMNS(lambda __oddduck_name:
            list_contains(__oddduck_folded_names(options['per']), __oddduck_folded(__oddduck_name))
            OR __oddduck_name = '__oddduck_none'
        ) AS "__oddduck_key_\0",
        COLUMNS(lambda __oddduck_name:
            NOT list_contains(
                __oddduck_folded_names(options['per']) || __oddduck_folded_names(options['exclude']),
                __oddduck_folded(__oddduck_name)
            ) AND (
                options['columns'] IS NULL
                OR list_contains(__oddduck_folded_names(options['columns']), __oddduck_folded(__oddduck_name))
            )
            OR __oddduck_name = '__oddduck_none'
        ) AS "__oddduck_of_\0",
        __oddduck_moment(
            COLUMNS(lambda __oddduck_name:
                coalesce(__oddduck_folded(__oddduck_name) = __oddduck_folded(options['time_column']::VARCHAR), true)
                OR __oddduck_name = '__oddduck_none'
            ),
            options['time_column'] IS NOT NULL
        ) AS "__oddduck_when_\0"
    FROM __oddduck_padded
),
__oddduck_hashed AS (
    SELECT *, hash(__oddduck_time, *COLUMNS('^__oddduck_of_')) AS __oddduck_hash
    FROM (SELECT *, coalesce(*COLUMNS('^__oddduck_when_')) AS __oddduck_time FROM __oddduck_chosen)
)
SELECT
    COLUMNS('^__oddduck_key_'),
    date_trunc(__oddduck_unit(options['every']), __oddduck_time) AS __oddduck_period,
    {
        count: count(*),
        repeats: __oddduck_repeats(__oddduck_hash),
        earliest: epoch(min(__oddduck_time)),
        latest: epoch(max(__oddduck_time))
    } AS __oddduck_rows,
    __oddduck_summary(COLUMNS('^(__oddduck_of_.*)'), __oddduck_hash) AS "\1"
FROM __oddduck_hashed
GROUP BY ALL;
