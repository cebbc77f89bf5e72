-- The name under which to read a source more than once. The caller has it as the MATERIALIZED CTE __oddduck_held too.
-- DuckDB 1.5 crashes if it copies the scan of a Python variable with Arrow data, so what may hold one is stored.
CREATE OR REPLACE TEMP MACRO __oddduck_rereadable(source) AS
    CASE WHEN __oddduck_may_scan_variable(source::VARCHAR) THEN '__oddduck_held' ELSE source END;
-- From DuckDB 2: CREATE OR REPLACE TEMP MACRO __oddduck_rereadable(source) AS source;

-- The window keeps the rows on one thread. Several would store them out of order.
CREATE OR REPLACE TEMP MACRO __oddduck_in_order(source) AS TABLE
FROM query_table(source) QUALIFY row_number() OVER () > 0;
