-- Rows, each chunk of which goes to a call on its way through.
CREATE OR REPLACE TEMP MACRO __oddduck_send(source, call_table, options) AS TABLE
SELECT
    * EXCLUDE (__oddduck_call, __oddduck_values),
    coalesce(
        __oddduck_gather(__oddduck_call, __oddduck_values),
        error(__oddduck_failure(__oddduck_call))
    ) AS __oddduck_sent
FROM __oddduck_pack(source, call_table, options);
