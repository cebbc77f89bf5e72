CREATE OR REPLACE TEMP MACRO lesod_outliers(
    source,
    k := NULL, top := NULL, sample_size := 5000, explain := 1000,
    columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL
) AS TABLE
FROM __oddduck_judge(
    source, 'lesod_outliers',
    {
        k: k, top: top, sample_size: sample_size, explain: explain,
        columns: columns, exclude: exclude, per: per, seed: seed, roles: roles
    },
    __oddduck_lesod_outliers_results(__oddduck_token, __oddduck_place)
);

COMMENT ON MACRO TABLE lesod_outliers IS
    'Scores each row by its relative density in the columns where it is locally rare. Higher is odder.';
