-- Every function, on the nycflights13 tables (CC0). It stores nothing in the file.
--
--   python examples/nycflights.py flights.duckdb
--   oddduck sql --database flights.duckdb - < examples/tour.sql

-- 1. The oddest rows, with the reason. No parameter is needed.
SELECT outlier_rank, is_outlier, origin, time_hour, outlier_reason
FROM outliers('weather', top => 5);

-- 2. How each column was used, or why it was left out.
FROM outlier_profile('planes');

-- 3. One finding for each cause, and the wrong cells with what they should be.
SELECT finding, row_count, summary FROM outlier_findings('airports');

SELECT faa, outlier_value, outlier_suggestion
FROM outlier_cells('airports')
WHERE outlier_suggestion IS NOT NULL;

-- 4. The first argument is a name, so filter and derive in a CTE.
WITH spring AS (
    SELECT tailnum, origin, dest, distance, air_time FROM flights WHERE month = 5
)
SELECT tailnum, dest, round(distance * 60 / air_time) AS mph, outlier_reason
FROM outliers('spring', columns => ['distance', 'air_time'], top => 3);

-- 5. With `per`, each group is judged alone.
SELECT origin, time_hour, outlier_reason
FROM outliers('weather', per => ['origin'], top => 1);

-- 6. The facts of a reason as data.
SELECT faa, detail."column", detail.value, detail.expected, detail.peer_count
FROM outliers('airports', top => 3), unnest(outlier_details) AS details(detail);

-- 7. Fit on the past, and score what arrives. The model is plain rows.
CREATE TEMP VIEW readings AS SELECT day, temp, dewp, humid, wind_speed, pressure FROM weather;
CREATE TEMP VIEW history AS SELECT * EXCLUDE (day) FROM readings WHERE day != 12;
CREATE TEMP VIEW arrivals AS SELECT * EXCLUDE (day) FROM readings WHERE day = 12;
CREATE TEMP TABLE model AS FROM fit_outliers('history');

SELECT outlier_reason
FROM score_outliers('arrivals', 'model')
WHERE is_outlier
ORDER BY outlier_score DESC;

-- 8. Distance to the k-th nearest neighbour: airports far from any other.
SELECT faa, name, round(outlier_score, 1) AS degrees
FROM knn_outliers('airports', columns => ['lat', 'lon'], scale => 'none', k => 3, top => 5);

-- 9. Local density: over all columns, and in those where a row's neighbours agree.
SELECT faa, name, round(outlier_score, 1) AS factor
FROM lof_outliers('airports', columns => ['lat', 'lon'], top => 3);

SELECT faa, name, outlier_subspace
FROM lesod_outliers('airports', top => 3);

-- 10. Sparse cubes: ranges that are each common, but seldom meet.
FROM equidepth_ranges('weather', columns => ['temp']);

SELECT row_count, round(expected) AS expected, rule
FROM cube_counts('weather', columns => ['temp', 'dewp'], ranges => 3)
ORDER BY sparsity
LIMIT 3;

SELECT row_count, round(expected) AS expected, rule
FROM sparse_cubes('weather', columns => ['temp', 'dewp', 'humid', 'pressure'], dims => 2, cubes => 3);

SELECT origin, time_hour, outlier_rule
FROM cube_outliers('weather', columns => ['temp', 'dewp', 'humid', 'pressure'], dims => 2, top => 1)
LIMIT 3;

-- 11. Days whose load is unlike the others'.
SELECT period, outlier_reason
FROM period_outliers('flights', top => 3);

-- 12. What differs between two tables: July's weather against January's.
CREATE TEMP VIEW january AS SELECT temp, wind_speed, pressure FROM weather WHERE month = 1;
CREATE TEMP VIEW july AS SELECT temp, wind_speed, pressure FROM weather WHERE month = 7;

SELECT severity, summary
FROM outlier_changes('july', 'january');
