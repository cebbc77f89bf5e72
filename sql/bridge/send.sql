-- The source's rows, numbered from 0. Each chunk goes to the call on its way through.
CREATE OR REPLACE TEMP MACRO __oddduck_send(source, call_table, options) AS TABLE
SELECT
    * EXCLUDE (__oddduck_call),
    CASE
        WHEN __oddduck_gather(__oddduck_call, struct_pack(UNPACK(__oddduck_portable(
            COLUMNS(lambda __oddduck_name: __oddduck_may_need(__oddduck_name, options)),
            struct_extract(options, 'per')
        )))) THEN true
        ELSE error(__oddduck_failure(__oddduck_call))
    END AS __oddduck_sent
FROM (SELECT row_number() OVER () - 1 AS __oddduck_row, * FROM query_table(source)), query_table(call_table);
