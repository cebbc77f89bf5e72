-- The rows that a finished call returns, in order, with the token and place that fetch their results.
-- Source columns with a name in `added` are dropped.
CREATE OR REPLACE TEMP MACRO __oddduck_pick(sent_table, call_table, top, added) AS TABLE
WITH __oddduck_all AS (
    SELECT *, __oddduck_row AS __oddduck_place FROM query_table(sent_table), query_table(call_table)
),
__oddduck_best AS (
    FROM query_table(sent_table)
    JOIN (
        SELECT __oddduck_call, unnest(kept) AS __oddduck_row, unnest(range(len(kept))) AS __oddduck_place
        FROM (SELECT __oddduck_call, __oddduck_kept_rows(__oddduck_call) AS kept FROM query_table(call_table))
    ) USING (__oddduck_row)
    ORDER BY __oddduck_place ASC
)
SELECT COLUMNS(lambda __oddduck_name:
    NOT list_contains(added || ['__oddduck_row', '__oddduck_sent'], lower(__oddduck_name)))
FROM query_table(CASE WHEN top IS NULL THEN '__oddduck_all' ELSE '__oddduck_best' END);
