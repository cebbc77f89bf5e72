CREATE OR REPLACE TEMP MACRO equidepth_ranges(source, ranges := 5, columns := NULL, exclude := NULL) AS TABLE
WITH __oddduck_source AS NOT MATERIALIZED (FROM query_table(__oddduck_source_name(source))),
__oddduck_typed AS MATERIALIZED (FROM __oddduck_typed_columns('__oddduck_source', columns, exclude)),
__oddduck_values AS MATERIALIZED (FROM __oddduck_cells('__oddduck_source', '__oddduck_typed', columns, exclude)),
__oddduck_placed AS (FROM __oddduck_ranged('__oddduck_values', ranges))
SELECT name AS column_name, range, low, high, row_count
FROM __oddduck_bounds('__oddduck_placed', '__oddduck_values', '__oddduck_typed')
ORDER BY feature ASC, range ASC;

COMMENT ON MACRO TABLE equidepth_ranges IS
    'Cuts each column into ranges of equal depth with NTILE. Equal values share a range.';
