CREATE OR REPLACE TEMP MACRO outliers(
    source,
    top := NULL, contamination := NULL, explain := 1000,
    columns := NULL, exclude := NULL, per := NULL, seed := 0
) AS TABLE
SELECT * EXCLUDE (__oddduck_call, __oddduck_place, __oddduck_added), __oddduck_added.*
FROM (
    SELECT *, __oddduck_outliers_columns(__oddduck_call, __oddduck_place) AS __oddduck_added
    FROM __oddduck_detect(source, {
        top: top, contamination: contamination, explain: explain,
        columns: columns, exclude: exclude, per: per, seed: seed
    })
);

COMMENT ON MACRO TABLE outliers IS
    'Scores every row, flags those that are wrong or odd, and gives the reason. Needs no parameters.';
