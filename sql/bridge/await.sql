-- Waits until a call wants rows, is done or has failed. Each poll is brief, so the query can be interrupted.
-- A recursive CTE would need no endless range, but DuckDB's idle threads spin during it and take our cores.
CREATE OR REPLACE TEMP MACRO __oddduck_await(call_table) AS TABLE
SELECT
    CASE __oddduck_state(__oddduck_call)
        WHEN 'failed' THEN error(__oddduck_failure(__oddduck_call))
        ELSE __oddduck_call
    END AS __oddduck_call
FROM (
    SELECT __oddduck_call
    -- In this order, because DuckDB stores a join's right side when join ordering is switched off.
    FROM (
        -- In a correlated subquery DuckDB 2 turns the LIMIT into a window, which would store every tick.
        SELECT CASE
            WHEN __oddduck_may_tick(__oddduck_registration()) THEN tick
            ELSE error('In a correlated subquery DuckDB would repeat this function for every outer row. '
                'Call it in a WITH clause ahead of the query, and name that in the subquery.')
        END AS tick
        FROM range(1000000000000) AS ticks(tick)
    ), query_table(call_table)
    WHERE __oddduck_poll(__oddduck_call, tick)
    LIMIT 1
);
