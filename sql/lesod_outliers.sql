CREATE OR REPLACE TEMP MACRO lesod_outliers(
    source,
    k := NULL, top := NULL, sample_size := 5000, explain := 1000,
    columns := NULL, exclude := NULL, per := NULL, seed := 0
) AS TABLE
SELECT * EXCLUDE (__oddduck_call, __oddduck_place, __oddduck_added), __oddduck_added.*
FROM (
    SELECT *, __oddduck_lesod_columns(__oddduck_call, __oddduck_place) AS __oddduck_added
    FROM __oddduck_judge(source, 'lesod_outliers', {
        k: k, top: top, sample_size: sample_size, explain: explain,
        columns: columns, exclude: exclude, per: per, seed: seed
    }, [])
);

COMMENT ON MACRO TABLE lesod_outliers IS
    'Scores each row by its relative density in the columns where it is locally rare. Higher is odder.';
