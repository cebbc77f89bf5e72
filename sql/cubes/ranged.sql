CREATE OR REPLACE TEMP MACRO __oddduck_checked_ranges(ranges) AS CASE
    WHEN TRY_CAST(ranges AS DOUBLE) BETWEEN 2 AND 1000 AND ranges::DOUBLE % 1 = 0 THEN ranges::BIGINT
    ELSE error(format('ranges must be a whole number from 2 to 1,000, not {}.', coalesce(ranges::VARCHAR, 'NULL')))
END;

-- The cells that have a value. A row that holds an infinity takes no part.
CREATE OR REPLACE TEMP MACRO __oddduck_finite(cells) AS TABLE
FROM query_table(cells)
ANTI JOIN (FROM query_table(cells) WHERE text IN ('inf', '-inf', 'infinity', '-infinity')) USING (__oddduck_row)
WHERE text IS NOT NULL;

-- The different values among cells, each with the label of its range.
CREATE OR REPLACE TEMP MACRO __oddduck_ranged(cells, ranges) AS TABLE
WITH __oddduck_tiled AS (
    SELECT *, ntile(__oddduck_checked_ranges(ranges)) OVER (PARTITION BY feature ORDER BY sort_key ASC) AS tile
    FROM __oddduck_finite(cells)
)
-- Equal values share a range: the middle one of the tiles that their copies fell in.
SELECT feature, sort_key, (min(tile) + max(tile)) // 2 AS label, count(*) AS copies
FROM __oddduck_tiled
GROUP BY feature, sort_key;

-- The ranges of ranged values, numbered from 1 in each column.
CREATE OR REPLACE TEMP MACRO __oddduck_bounds(ranged, cells, typed_columns) AS TABLE
WITH __oddduck_keys AS (
    SELECT feature, label, min(sort_key) AS low_key, max(sort_key) AS high_key, sum(copies)::BIGINT AS row_count
    FROM query_table(ranged)
    GROUP BY feature, label
),
-- The texts are fetched only now, since they would slow the sort.
__oddduck_ends AS (
    SELECT
        feature, label, row_count,
        coalesce(nullif(arg_min(text, sort_key), ''), __oddduck_key_double(min(sort_key))::VARCHAR) AS low,
        coalesce(nullif(arg_max(text, sort_key), ''), __oddduck_key_double(max(sort_key))::VARCHAR) AS high
    FROM query_table(cells)
    JOIN (SELECT *, unnest([low_key, high_key]) AS sort_key FROM __oddduck_keys) USING (feature, sort_key)
    GROUP BY feature, label, row_count
)
SELECT
    *,
    '[' || nullif(feature - __oddduck_feature(place, 0), 0) || ']' AS subscript,
    concat(column_name, subscript) AS name,
    concat('"', replace(column_name, '"', '""'), '"', subscript) AS identifier,
    row_number() OVER (PARTITION BY feature ORDER BY label ASC) AS range,
    sum(row_count) OVER (PARTITION BY feature) AS column_rows
FROM __oddduck_ends JOIN query_table(typed_columns) ON place = feature // __oddduck_feature(1, 0);
