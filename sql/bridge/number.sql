-- The source's rows, numbered in order. Number a large source only once in a query: DuckDB would
-- see the repetition and store the rows.
CREATE OR REPLACE TEMP MACRO __oddduck_number(source, first_number := 0) AS TABLE
SELECT row_number() OVER () - 1 + first_number AS __oddduck_row, * FROM query_table(source);
