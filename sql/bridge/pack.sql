-- The source's rows with a call's token, and with the values that the call may need in one struct.
CREATE OR REPLACE TEMP MACRO __oddduck_pack(source, call_table, options) AS TABLE
SELECT
    *,
    struct_pack(UNPACK(__oddduck_portable(
        COLUMNS(lambda __oddduck_name: __oddduck_may_need(__oddduck_name, options)),
        struct_extract(options, 'per')
    ))) AS __oddduck_values
FROM query_table(source), query_table(call_table);
