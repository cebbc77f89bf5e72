-- Endless rows, for a query that ends them with LIMIT 1. In a correlated subquery DuckDB 2 turns that LIMIT into a
-- window, which would store every tick.
CREATE OR REPLACE TEMP MACRO __oddduck_ticks() AS TABLE
SELECT CASE
    WHEN __oddduck_may_tick(__oddduck_registration()) THEN tick
    ELSE error('In a correlated subquery DuckDB would repeat this function for every outer row. '
        'Call it in a WITH clause ahead of the query, and name that in the subquery.')
END AS tick
FROM range(1000000000000) AS ticks(tick);
