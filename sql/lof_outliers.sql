CREATE OR REPLACE TEMP MACRO lof_outliers(
    source,
    k := NULL, top := NULL, scale := 'standard', metric := 'euclidean', explain := 1000,
    columns := NULL, exclude := NULL, per := NULL, seed := 0
) AS TABLE
SELECT * EXCLUDE (__oddduck_call, __oddduck_place, __oddduck_added), __oddduck_added.*
FROM (
    SELECT *, __oddduck_knn_columns(__oddduck_call, __oddduck_place) AS __oddduck_added
    FROM __oddduck_judge(source, 'lof_outliers', {
        k: k, top: top, scale: scale, metric: metric, explain: explain,
        columns: columns, exclude: exclude, per: per, seed: seed
    }, [])
);

COMMENT ON MACRO TABLE lof_outliers IS
    'Scores each row by its exact local outlier factor. About 1 is ordinary, and higher is odder.';
