CREATE OR REPLACE TEMP MACRO fit_outliers(
    source, contamination := NULL, columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL,
    time_column := NULL
) AS TABLE
SELECT unnest(__oddduck_fit_outliers_results(__oddduck_token), max_depth := 2)
FROM __oddduck_summarise(source, 'fit_outliers', {
    contamination: contamination, time_column: time_column,
    columns: columns, exclude: exclude, per: per, seed: seed, roles: roles
});

COMMENT ON MACRO TABLE fit_outliers IS
    'Fits the model that outliers uses, and returns it as rows to store in a table for score_outliers.';
