CREATE OR REPLACE TEMP MACRO knn_outliers(
    source,
    k := NULL, top := NULL, scale := 'standard', metric := 'euclidean', method := 'auto', explain := 1000,
    columns := NULL, exclude := NULL, per := NULL, seed := 0
) AS TABLE
SELECT * EXCLUDE (__oddduck_call, __oddduck_place, __oddduck_added), __oddduck_added.*
FROM (
    SELECT *, __oddduck_knn_columns(__oddduck_call, __oddduck_place) AS __oddduck_added
    FROM __oddduck_judge(source, 'knn_outliers', {
        k: k, top: top, scale: scale, metric: metric, method: method, explain: explain,
        columns: columns, exclude: exclude, per: per, seed: seed
    }, [])
);

COMMENT ON MACRO TABLE knn_outliers IS
    'Scores each row by the exact distance to its k-th nearest other row. Higher is odder.';
