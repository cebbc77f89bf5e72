CREATE OR REPLACE TEMP MACRO outlier_changes(
    new, old, columns := NULL, exclude := NULL, roles := NULL, accept := NULL, min_severity := 'warning'
) AS TABLE
WITH __oddduck_new AS NOT MATERIALIZED (FROM query_table(__oddduck_source_name(new))),
__oddduck_old AS NOT MATERIALIZED (FROM query_table(__oddduck_source_name(old))),
__oddduck_source AS (SELECT NULL AS __oddduck_row, * FROM __oddduck_new),
__oddduck_started AS MATERIALIZED (
    FROM __oddduck_open('outlier_changes', {
        columns: columns, exclude: exclude, roles: roles, accept: accept, min_severity: min_severity,
        old_names: (SELECT list(column_name) FROM (DESCRIBE FROM __oddduck_old)),
        old_types: (SELECT list(column_type) FROM (DESCRIBE FROM __oddduck_old))
    })
),
__oddduck_sent AS (
    SELECT __oddduck_send({
        "new": (FROM __oddduck_whole('__oddduck_new', columns, exclude, roles)),
        "old": (FROM __oddduck_whole('__oddduck_old', columns, exclude, roles))
    }, __oddduck_token) AS __oddduck_is_kept
    FROM __oddduck_started
),
__oddduck_ended AS (FROM (SELECT count(__oddduck_is_kept) AS __oddduck_rows_sent FROM __oddduck_sent), __oddduck_started)
SELECT unnest(__oddduck_outlier_changes_results(__oddduck_token), max_depth := 2)
FROM __oddduck_finish('__oddduck_ended');

COMMENT ON MACRO TABLE outlier_changes IS
    'Compares a new table with an old one, and lists the changes that matter, gravest first.';
