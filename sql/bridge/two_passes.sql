CREATE OR REPLACE TEMP MACRO __oddduck_two_passes(source, call_table, options) AS TABLE
WITH __oddduck_halfway AS MATERIALIZED (FROM __oddduck_pass(source, call_table, options))
FROM __oddduck_pass(source, '__oddduck_halfway', options);
