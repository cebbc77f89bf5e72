CREATE OR REPLACE TEMP MACRO cube_counts(source, columns := NULL, ranges := 5, exclude := NULL) AS TABLE
WITH __oddduck_source AS NOT MATERIALIZED (FROM query_table(__oddduck_source_name(source))),
__oddduck_typed AS MATERIALIZED (FROM __oddduck_typed_columns('__oddduck_source', columns, exclude)),
__oddduck_values AS MATERIALIZED (
    FROM __oddduck_cells('__oddduck_source', '__oddduck_typed', columns, exclude)
    WHERE CASE WHEN columns IS NULL THEN error('cube_counts needs columns => [...], the columns of the cubes.') ELSE true END
),
__oddduck_placed AS MATERIALIZED (FROM __oddduck_ranged('__oddduck_values', ranges)),
__oddduck_parts AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY feature ASC, range ASC)::INTEGER AS part
    FROM __oddduck_bounds('__oddduck_placed', '__oddduck_values', '__oddduck_typed')
),
__oddduck_complete_rows AS (
    SELECT list_sort(list(part), 'ASC') AS parts
    FROM __oddduck_finite('__oddduck_values')
    JOIN __oddduck_placed USING (feature, sort_key)
    JOIN __oddduck_parts USING (feature, label)
    GROUP BY __oddduck_row
    HAVING count(*) = (SELECT count(*) FROM (SELECT DISTINCT feature FROM __oddduck_values))
),
__oddduck_counted AS (
    SELECT parts, unnest(parts) AS part, inside, complete
    FROM (
        SELECT parts, count(*) AS inside, sum(count(*)) OVER () AS complete
        FROM __oddduck_complete_rows
        GROUP BY parts
    )
),
__oddduck_cubes AS (
    SELECT
        parts, inside, complete,
        string_agg(
            format('{} BETWEEN {} AND {}', identifier, __oddduck_literal(low, value_type), __oddduck_literal(high, value_type)),
            ' AND ' ORDER BY part ASC
        ) AS rule,
        -- The cube's share by chance is depths / totals. Products of whole numbers keep ties exact.
        product(row_count ORDER BY part ASC) AS depths,
        product(column_rows ORDER BY part ASC) AS totals
    FROM __oddduck_counted JOIN __oddduck_parts USING (part)
    GROUP BY parts, inside, complete
)
SELECT
    rule,
    inside AS row_count,
    complete * depths / totals AS expected,
    CASE WHEN depths = totals THEN 0 ELSE (inside - expected) / sqrt(expected * (1 - depths / totals)) END AS sparsity
FROM __oddduck_cubes
ORDER BY sparsity ASC, parts ASC;

COMMENT ON MACRO TABLE cube_counts IS
    'Counts the rows in every non-empty cube of the given columns with GROUP BY, sparsest first.';
