-- Runs a function that reads its source once and returns a table of its own. One row: the call's token.
CREATE OR REPLACE TEMP MACRO __oddduck_summarise(source, function_name, options) AS TABLE
WITH __oddduck_source AS NOT MATERIALIZED (FROM query_table(source)),
__oddduck_started AS MATERIALIZED (FROM __oddduck_open('__oddduck_source', function_name, options)),
__oddduck_rows AS (FROM __oddduck_send('__oddduck_source', '__oddduck_started', options))
FROM __oddduck_finish('__oddduck_rows', '__oddduck_started');
