CREATE OR REPLACE TEMP MACRO outlier_cells(
    source,
    top := NULL, contamination := NULL, explain := 1000, accept := NULL, time_column := NULL, model := NULL,
    columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL,
    min_severity := 'warning', since := NULL
) AS TABLE
FROM __oddduck_judge(
    source, 'outlier_cells',
    {
        top: top, contamination: contamination, explain: explain, accept: accept, time_column: time_column,
        columns: columns, exclude: exclude, per: per, seed: seed, roles: roles,
        min_severity: min_severity, since: __oddduck_moment(since)
    },
    __oddduck_outlier_cells_results(__oddduck_token, __oddduck_place),
    picks := true, rereads := top IS NOT NULL, model := (FROM __oddduck_model(model))
);

COMMENT ON MACRO TABLE outlier_cells IS
    'Lists each wrong cell of each flagged row, with the value that it should have where the evidence points to one.';
