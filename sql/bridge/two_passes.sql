CREATE OR REPLACE TEMP MACRO __oddduck_two_passes(numbered, call_table, options) AS TABLE
WITH __oddduck_halfway AS MATERIALIZED (FROM __oddduck_pass(numbered, call_table, options))
FROM __oddduck_pass(numbered, '__oddduck_halfway', options);
