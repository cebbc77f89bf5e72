CREATE OR REPLACE TEMP MACRO __oddduck_checked_ranges(ranges) AS CASE
    WHEN TRY_CAST(ranges AS DOUBLE) BETWEEN 2 AND 1000 AND ranges::DOUBLE % 1 = 0 THEN ranges::BIGINT
    ELSE error(format('ranges must be a whole number from 2 to 1,000, not {}.', coalesce(ranges::VARCHAR, 'NULL')))
END;

-- Gives each cell with a value its range. A row that holds an infinity takes no part.
CREATE OR REPLACE TEMP MACRO __oddduck_ranged(cells, ranges) AS TABLE
WITH __oddduck_tiled AS (
    SELECT *, ntile(__oddduck_checked_ranges(ranges)) OVER (PARTITION BY name_order ORDER BY sort_key) AS tile
    FROM query_table(cells)
    WHERE text IS NOT NULL AND __oddduck_row NOT IN (
        SELECT __oddduck_row FROM query_table(cells) WHERE text IN ('inf', '-inf', 'infinity', '-infinity')
    )
)
-- Equal values share a range: the middle one of the tiles that their copies fell in.
SELECT *, (min(tile) OVER copies + max(tile) OVER copies) // 2 AS label
FROM __oddduck_tiled
WINDOW copies AS (PARTITION BY name_order, sort_key);

-- The ranges of ranged cells, numbered from 1 in each column.
CREATE OR REPLACE TEMP MACRO __oddduck_bounds(ranged) AS TABLE
SELECT
    name_order, name, identifier, value_type, label,
    row_number() OVER (PARTITION BY name_order ORDER BY label) AS range,
    arg_min(text, sort_key) AS low,
    arg_max(text, sort_key) AS high,
    count(*) AS row_count,
    sum(count(*)) OVER (PARTITION BY name_order) AS column_rows
FROM query_table(ranged)
GROUP BY name_order, name, identifier, value_type, label;
