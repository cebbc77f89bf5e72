-- The source's rows with a call's token, and with the values that the call may need in one struct.
CREATE OR REPLACE TEMP MACRO __oddduck_pack(source, call_table, options) AS TABLE
SELECT
    * EXCLUDE (__oddduck_has_groups),
    struct_pack(UNPACK(__oddduck_portable(
        COLUMNS(lambda __oddduck_name: __oddduck_may_need(__oddduck_name, options)),
        __oddduck_has_groups
    ))) AS __oddduck_values
FROM
    query_table(source),
    -- A column, because an expression would be bound again for each of the source's.
    (SELECT __oddduck_call, options['per'] IS NOT NULL AS __oddduck_has_groups FROM query_table(call_table));
