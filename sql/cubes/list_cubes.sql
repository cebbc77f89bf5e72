-- Runs sparse_cubes. Each cube names a member of its group, from which it gets the `per` columns in their own types.
CREATE OR REPLACE TEMP MACRO __oddduck_list_cubes(source, options) AS TABLE
WITH __oddduck_source AS NOT MATERIALIZED (
    SELECT row_number() OVER () - 1 AS __oddduck_row, * FROM query_table(__oddduck_source_name(source))
),
__oddduck_started AS MATERIALIZED (FROM __oddduck_open('sparse_cubes', options)),
__oddduck_rows AS MATERIALIZED (
    SELECT
        COLUMNS(lambda __oddduck_name: __oddduck_name = '__oddduck_row' OR (
            list_contains(__oddduck_folded_names(options['per']), __oddduck_folded(__oddduck_name))
            AND lower(__oddduck_name) NOT IN ('columns', 'rule', 'row_count', 'expected', 'sparsity')
        )),
        __oddduck_send(struct_pack(*COLUMNS(__oddduck_needed(options))), __oddduck_token) AS __oddduck_is_kept
    FROM __oddduck_source, __oddduck_started
),
__oddduck_ended AS (
    FROM (SELECT count(__oddduck_is_kept) AS __oddduck_rows_sent FROM __oddduck_rows), __oddduck_started
),
__oddduck_cubes AS (
    SELECT unnest(found) AS __oddduck_cube, unnest(range(len(found))) AS __oddduck_place
    FROM (SELECT __oddduck_sparse_cubes_results(__oddduck_token) AS found FROM __oddduck_finish('__oddduck_ended'))
)
SELECT __oddduck_rows.* EXCLUDE (__oddduck_row, __oddduck_is_kept), __oddduck_cube.* EXCLUDE (member)
FROM __oddduck_rows JOIN __oddduck_cubes ON __oddduck_row = __oddduck_cube['member']
ORDER BY __oddduck_place ASC;
