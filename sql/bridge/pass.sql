-- Sends rows to a call, if it wants them, and waits for it.
CREATE OR REPLACE TEMP MACRO __oddduck_pass(source, call_table, options) AS TABLE
WITH __oddduck_reader AS (FROM __oddduck_reading(call_table)),
__oddduck_passed AS (FROM __oddduck_send(source, '__oddduck_reader', options))
FROM __oddduck_finish('__oddduck_passed', call_table);
