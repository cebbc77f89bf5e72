-- The name of a source. For a query in its place, DuckDB would only say that there is no such table.
CREATE OR REPLACE TEMP MACRO __oddduck_source_name(source) AS CASE
    WHEN regexp_matches(source::VARCHAR, '(?i)^[\s(]*(select|from|with)\s')
        AND NOT regexp_matches(source::VARCHAR, '(?i)\.([ct]sv|parquet|(nd)?jsonl?|xlsx|gz|zst)$')
    THEN error('The source must be a name, not a query. Write WITH q AS (SELECT ...) before the call, and pass ''q''.')
    ELSE source
END;
