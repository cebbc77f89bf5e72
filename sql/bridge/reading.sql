-- A call's token if it wants rows, and otherwise no row. What is joined to no row is not read.
CREATE OR REPLACE TEMP MACRO __oddduck_reading(call_table) AS TABLE
FROM query_table(call_table) WHERE __oddduck_state(__oddduck_call) = 'reading';
