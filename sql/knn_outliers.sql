CREATE OR REPLACE TEMP MACRO knn_outliers(
    source,
    k := NULL, top := NULL, scale := 'standard', metric := 'euclidean', method := 'auto', explain := 1000,
    columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL
) AS TABLE
FROM __oddduck_judge(
    source, 'knn_outliers',
    {
        k: k, top: top, scale: scale, metric: metric, method: method, explain: explain,
        columns: columns, exclude: exclude, per: per, seed: seed, roles: roles
    },
    __oddduck_knn_outliers_results(__oddduck_token, __oddduck_place)
);

COMMENT ON MACRO TABLE knn_outliers IS
    'Scores each row by the exact distance to its k-th nearest other row. Higher is odder.';
