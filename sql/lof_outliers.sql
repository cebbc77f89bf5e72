CREATE OR REPLACE TEMP MACRO lof_outliers(
    source,
    k := NULL, top := NULL, scale := 'standard', metric := 'euclidean', explain := 1000,
    columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL
) AS TABLE
FROM __oddduck_judge(
    source, 'lof_outliers',
    {
        k: k, top: top, scale: scale, metric: metric, explain: explain,
        columns: columns, exclude: exclude, per: per, seed: seed, roles: roles
    },
    __oddduck_lof_outliers_results(__oddduck_token, __oddduck_place)
);

COMMENT ON MACRO TABLE lof_outliers IS
    'Scores each row by its exact local outlier factor. About 1 is ordinary, and higher is odder.';
