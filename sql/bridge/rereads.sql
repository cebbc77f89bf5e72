-- DuckDB 1.5 crashes if it copies the scan of a Python variable with Arrow data, so what may hold one is read once.
CREATE OR REPLACE TEMP MACRO __oddduck_rereads(source, wanted) AS
    CASE WHEN wanted THEN NOT __oddduck_may_scan_variable(source::VARCHAR) ELSE false END;
-- From DuckDB 2: CREATE OR REPLACE TEMP MACRO __oddduck_rereads(source, wanted) AS wanted;
