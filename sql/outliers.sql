CREATE OR REPLACE TEMP MACRO outliers(
    source,
    top := NULL, contamination := NULL, explain := 1000,
    columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL, time_column := NULL, accept := NULL,
    min_severity := 'warning', since := NULL
) AS TABLE
FROM __oddduck_judge(
    source, 'outliers',
    {
        top: top, contamination: contamination, explain: explain, accept: accept, time_column: time_column,
        columns: columns, exclude: exclude, per: per, seed: seed, roles: roles,
        min_severity: min_severity, since: __oddduck_moment(since)
    },
    __oddduck_outliers_results(__oddduck_token, __oddduck_place),
    rereads := top IS NOT NULL
);

COMMENT ON MACRO TABLE outliers IS
    'Scores every row, flags those that are wrong or odd, and gives the reason. Needs no parameters.';
