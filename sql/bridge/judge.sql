-- Runs a function that reads its source once and adds columns to it.
CREATE OR REPLACE TEMP MACRO __oddduck_judge(source, function_name, options, added) AS TABLE
WITH __oddduck_source AS NOT MATERIALIZED (FROM query_table(source)),
__oddduck_started AS MATERIALIZED (FROM __oddduck_open('__oddduck_source', function_name, options)),
__oddduck_numbered AS (FROM __oddduck_number('__oddduck_source')),
__oddduck_rows AS MATERIALIZED (FROM __oddduck_send('__oddduck_numbered', '__oddduck_started', options)),
__oddduck_finished AS (FROM __oddduck_finish('__oddduck_rows', '__oddduck_started'))
FROM __oddduck_pick(
    '__oddduck_rows', '__oddduck_finished', options['top'],
    ['outlier_score', 'outlier_rank', 'outlier_columns'] || added
);
