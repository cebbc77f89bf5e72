-- Waits for a call's result. `ended_table` has one row, which exists only once all rows have been sent: the token,
-- and __oddduck_rows_sent. Each poll is brief, so the query can be interrupted.
-- A recursive CTE would need no endless range, but DuckDB's idle threads spin during it and take our cores.
CREATE OR REPLACE TEMP MACRO __oddduck_finish(ended_table) AS TABLE
SELECT __oddduck_token
FROM (
    SELECT
        __oddduck_token,
        __oddduck_or_fail(__oddduck_poll(__oddduck_token, tick + __oddduck_rows_sent), __oddduck_token) AS is_done
    -- In this order, because DuckDB stores a join's right side when join ordering is switched off.
    FROM (
        -- In a correlated subquery DuckDB 2 turns the LIMIT into a window, which would store every tick.
        SELECT CASE WHEN __oddduck_may_tick(__oddduck_registration()) THEN tick ELSE __oddduck_refuse_correlated() END
        FROM range(1000000000000) AS ticks(tick)
    ) AS ticks(tick), query_table(ended_table)
)
WHERE is_done
LIMIT 1;
