-- Runs a function that returns a table of its own, after up to three passes. One row: the call's token.
CREATE OR REPLACE TEMP MACRO __oddduck_summarise(source, function_name, options) AS TABLE
WITH __oddduck_held AS MATERIALIZED (FROM __oddduck_in_order(source)),
__oddduck_source AS NOT MATERIALIZED (FROM query_table(__oddduck_rereadable(source))),
__oddduck_started AS MATERIALIZED (
    FROM __oddduck_open(
        '__oddduck_source', function_name, options, collations := (FROM __oddduck_collations('__oddduck_source'))
    )
),
__oddduck_numbered AS (FROM __oddduck_number('__oddduck_source')),
__oddduck_surveyed AS MATERIALIZED (FROM __oddduck_pass('__oddduck_numbered', '__oddduck_started', options))
FROM __oddduck_two_passes('__oddduck_source', '__oddduck_surveyed', options);
