-- Tells a call that all rows of a pass have been sent, and waits for it.
CREATE OR REPLACE TEMP MACRO __oddduck_finish(sent_table, call_table) AS TABLE
WITH __oddduck_ended AS (
    SELECT __oddduck_end_pass(__oddduck_call, rows_sent) AS __oddduck_call
    FROM (SELECT count_if(__oddduck_sent)::BIGINT AS rows_sent FROM query_table(sent_table)), query_table(call_table)
)
FROM __oddduck_await('__oddduck_ended');
