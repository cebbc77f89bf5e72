-- The passes of `outliers`. If Python can hold the rows of the first, it asks for no other. If not, and
-- with `top`, the source is read again rather than kept, and only rows that may rank are stored.
CREATE OR REPLACE TEMP MACRO __oddduck_detect(source, options) AS TABLE
WITH __oddduck_held AS MATERIALIZED (FROM __oddduck_in_order(source)),
__oddduck_source AS NOT MATERIALIZED (FROM query_table(__oddduck_rereadable(source))),
__oddduck_started AS MATERIALIZED (FROM __oddduck_open('__oddduck_source', 'outliers', options)),
__oddduck_numbered AS (FROM __oddduck_number('__oddduck_source')),
__oddduck_rows AS MATERIALIZED (
    FROM __oddduck_send('__oddduck_numbered', '__oddduck_started', options) WHERE __oddduck_sent
),
__oddduck_kept AS NOT MATERIALIZED (SELECT * EXCLUDE (__oddduck_sent) FROM __oddduck_rows),
__oddduck_surveyed AS MATERIALIZED (FROM __oddduck_finish('__oddduck_rows', '__oddduck_started')),
__oddduck_fitted AS MATERIALIZED (
    FROM __oddduck_two_passes(
        CASE WHEN options['top'] IS NULL THEN '__oddduck_kept' ELSE '__oddduck_source' END,
        '__oddduck_surveyed', options
    )
),
__oddduck_thinning AS (FROM __oddduck_reading('__oddduck_fitted')),
__oddduck_thinned AS (
    SELECT * EXCLUDE (__oddduck_call, __oddduck_values, __oddduck_may_rank)
    FROM (
        SELECT *, coalesce(
            __oddduck_contends(__oddduck_call, __oddduck_values),
            error(__oddduck_failure(__oddduck_call))
        ) AS __oddduck_may_rank
        FROM __oddduck_pack('__oddduck_source', '__oddduck_thinning', options)
    )
    WHERE __oddduck_may_rank
),
__oddduck_contenders AS MATERIALIZED (FROM __oddduck_number('__oddduck_thinned', first_number := 1::BIGINT << 48)),
__oddduck_explained AS (
    FROM __oddduck_two_passes(
        CASE WHEN options['top'] IS NULL THEN '__oddduck_kept' ELSE '__oddduck_contenders' END,
        '__oddduck_fitted', options
    )
),
__oddduck_either AS (FROM __oddduck_kept UNION ALL FROM __oddduck_contenders)
FROM __oddduck_pick(
    CASE WHEN options['top'] IS NULL THEN '__oddduck_kept' ELSE '__oddduck_either' END,
    '__oddduck_explained', options['top'],
    ['outlier_score', 'outlier_rank', 'outlier_columns', 'is_outlier', 'outlier_reason', 'outlier_details']
);
