CREATE OR REPLACE TEMP MACRO outlier_profile(
    source, columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL, time_column := NULL
) AS TABLE
SELECT unnest(__oddduck_outlier_profile_results(__oddduck_token), max_depth := 2)
FROM __oddduck_summarise(source, 'outlier_profile', {
    time_column: time_column, columns: columns, exclude: exclude, per: per, seed: seed, roles: roles
});

COMMENT ON MACRO TABLE outlier_profile IS 'Says how each column is used, or why it is left out.';
