-- Text as a timestamp, if it starts with the year. DuckDB alone would put 21/05/22 in the year 21.
CREATE OR REPLACE TEMP MACRO __oddduck_timestamp(x) AS
    CASE WHEN regexp_matches(x::VARCHAR, '^\s*\d{4}') THEN TRY_CAST(x AS TIMESTAMP) END;

-- A date or timestamp, in the session's time zone if it has one. Other columns count only if they are `is_named`.
CREATE OR REPLACE TEMP MACRO __oddduck_time_of(x, is_named) AS CASE
    WHEN typeof(x) = 'DATE' OR regexp_matches(typeof(x), '^TIMESTAMP[A-Z_ ]*$') THEN TRY_CAST(x AS TIMESTAMP)
    WHEN is_named THEN __oddduck_timestamp(x)
END;

-- Python refuses an unknown unit, in better words than date_trunc.
CREATE OR REPLACE TEMP MACRO __oddduck_unit(every) AS
    if(lower(every::VARCHAR) IN ('minute', 'hour', 'week', 'month', 'quarter', 'year'), lower(every::VARCHAR), 'day');

CREATE OR REPLACE TEMP MACRO __oddduck_is_among(name, names) AS
    list_contains(__oddduck_folded_names(names), __oddduck_folded(name));

-- Whether a column's different values are counted rather than sampled. Each count takes a hash table of its own, so it is
-- kept for the role 'unique', and for keys of which a thin sample would miss much. `roles` is a struct or a map.
CREATE OR REPLACE TEMP MACRO __oddduck_is_counted(name, roles, how) AS
    how = 'thin' AND regexp_matches(name, '(?i:(^|[_ ])(id|key))$|[a-z](I[dD]|Key)$')
    OR list_contains(list_transform(
        map_entries(TRY_CAST(roles AS MAP(VARCHAR, VARCHAR))),
        lambda __oddduck_role: [__oddduck_folded(__oddduck_role['key']), lower(__oddduck_role['value'])]
    ), [__oddduck_folded(name), 'unique']);

-- One row for each `per` group and period that has rows; rows without a time have the period NULL.
-- summary.sql explains `how`. __oddduck_none spares COLUMNS from matching nothing.
CREATE OR REPLACE TEMP MACRO __oddduck_summaries(source, options, how) AS TABLE
WITH __oddduck_padded AS (SELECT *, false AS __oddduck_none FROM query_table(source)),
__oddduck_chosen AS (
    SELECT
        COLUMNS(lambda __oddduck_name:
            __oddduck_is_among(__oddduck_name, options['per']) OR __oddduck_name = '__oddduck_none'
        ) AS "__oddduck_key_\0",
        COLUMNS(lambda __oddduck_name:
            NOT __oddduck_is_among(__oddduck_name, options['per'])
            AND NOT __oddduck_is_among(__oddduck_name, options['exclude'])
            AND (options['columns'] IS NULL OR __oddduck_is_among(__oddduck_name, options['columns']))
            OR __oddduck_name = '__oddduck_none'
        ) AS "__oddduck_of_\0",
        COLUMNS(lambda __oddduck_name:
            __oddduck_is_counted(__oddduck_name, options['roles'], how) OR __oddduck_name = '__oddduck_none'
        ) AS "__oddduck_different_\0",
        __oddduck_time_of(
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
),
__oddduck_grouped AS (
    SELECT
        COLUMNS('^__oddduck_key_'),
        date_trunc(__oddduck_unit(options['every']), __oddduck_time) AS __oddduck_period,
        {
            present: count(*),
            sample: __oddduck_numbers(__oddduck_hash, __oddduck_lot, __oddduck_draw, how),
            repeats: __oddduck_row_repeats(__oddduck_if_thin(how), __oddduck_hash, how),
            earliest: epoch(min(__oddduck_time)),
            latest: epoch(max(__oddduck_time))
        } AS __oddduck_part_rows,
        __oddduck_different(COLUMNS('(?s)^__oddduck_(different_.*)')) AS "__oddduck_part_\1",
        __oddduck_summary(COLUMNS('(?s)^__oddduck_(of_.*)'), __oddduck_lot, __oddduck_draw, how) AS "__oddduck_part_\1"
    FROM (
        SELECT *, __oddduck_lot(__oddduck_hash, how) AS __oddduck_lot, (random() * 1e18)::BIGINT AS __oddduck_draw
        FROM __oddduck_hashed
    )
    GROUP BY ALL
)
SELECT COLUMNS('^__oddduck_(key_|period$)'), struct_pack(*COLUMNS(lambda __oddduck_name:
    starts_with(__oddduck_name, '__oddduck_part_') AND NOT ends_with(__oddduck_name, '__oddduck_none')
)) AS __oddduck_summary
FROM __oddduck_grouped;

-- The summary of a whole table, as one period without a time. No row if it is empty.
CREATE OR REPLACE TEMP MACRO __oddduck_whole(source, named, excluded, roles) AS TABLE
SELECT __oddduck_summary FROM __oddduck_summaries(
    source,
    {time_column: '__oddduck_none', every: 'day', columns: named, exclude: excluded, per: NULL, roles: roles},
    'whole'
);
