CREATE OR REPLACE TEMP MACRO outlier_findings(
    source,
    top := NULL, contamination := NULL, explain := 1000, accept := NULL, time_column := NULL, model := NULL,
    dialect := 'duckdb', columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL,
    min_severity := 'warning', since := NULL
) AS TABLE
SELECT unnest(__oddduck_outlier_findings_results(__oddduck_token), max_depth := 2)
FROM __oddduck_summarise(
    source, 'outlier_findings',
    {
        top: top, contamination: contamination, explain: explain, accept: accept, time_column: time_column,
        dialect: dialect, columns: columns, exclude: exclude, per: per, seed: seed, roles: roles,
        min_severity: min_severity, since: __oddduck_moment(since)
    },
    model := (FROM __oddduck_model(model))
);

COMMENT ON MACRO TABLE outlier_findings IS
    'Lists each kind of problem once, most important first, with a summary and a rule that selects its rows.';
