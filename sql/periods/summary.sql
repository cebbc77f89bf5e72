-- What is kept of one column in one period or table. udfs/periods/summaries.py reads it. Each part has a bounded size.
-- DuckDB drops the aggregates of a branch that `how` rules out. It is bound at every use, so it is just a word:
--   'plain': periods
--   'thin': there may be very many small periods, so set no room aside, and sample only one row or value in 16
--   'whole': a whole table, which needs no checksum, and has room for two large samples

-- How many rows a sample has room for.
CREATE OR REPLACE TEMP MACRO __oddduck_room(how) AS CASE WHEN how = 'whole' THEN 4096 ELSE 256 END;

-- Samples take the least lots. A FILTER on each aggregate would take time with the square of the columns.
CREATE OR REPLACE TEMP MACRO __oddduck_lot(x, how) AS
    CASE WHEN x IS NOT NULL AND (how != 'thin' OR hash(x) & 15 = 0) THEN (hash(x) >> 1)::BIGINT END;

-- A sample of values, and how many of them differ. Equal values draw the same lot, so they are sampled together.
-- `min` sets its room aside, where `min_by` takes it as needed.
CREATE OR REPLACE TEMP MACRO __oddduck_repeats(lot, how) AS {
    count: least(count(lot), __oddduck_room(how)),
    different: list_unique(
        CASE WHEN how = 'thin' THEN min_by(lot, lot, __oddduck_room(how)) ELSE min(lot, __oddduck_room(how)) END
    )
};

CREATE OR REPLACE TEMP MACRO __oddduck_checksum(x, how) AS
    CASE WHEN how != 'whole' THEN sum((hash(x) >> 40)::BIGINT)::DOUBLE END;

-- Labels are counted by a short hash, so that free text takes bounded room. The sample names them.
CREATE OR REPLACE TEMP MACRO __oddduck_bucket(label) AS CASE WHEN label IS NOT NULL THEN (hash(label) & 1023)::SMALLINT END;

-- DuckDB 2 makes a join of each DISTINCT and plain histogram, even in a branch that is ruled out. It can spill those, but
-- is slow to plan many. So an overload chooses, by the type of this value: BOOLEAN if thin, else INTEGER.
CREATE OR REPLACE TEMP MACRO __oddduck_if_thin(how) AS struct_extract({thin: true, plain: 0, whole: 0}, how);
CREATE OR REPLACE TEMP MACRO __oddduck_counts(if_thin, bucket) AS histogram(bucket);

-- The values of the same rows in every column, so `x` may not be NULL. Where most rows repeat, a sample by hash holds
-- only a few different ones, and one that is drawn at random takes its place.
CREATE OR REPLACE TEMP MACRO __oddduck_sample(x, lot, draw, how) AS CASE
    WHEN how = 'whole' AND 2 * list_unique(min(lot, __oddduck_room('whole'))) < least(count(lot), __oddduck_room('whole'))
        THEN min_by(x, draw, __oddduck_room('whole'))
    ELSE min_by(x, lot, __oddduck_room(how))
END;
CREATE OR REPLACE TEMP MACRO __oddduck_numbers(x, lot, draw, how) AS
    __oddduck_sample(coalesce(x::DOUBLE, 'NaN'), lot, draw, how);
CREATE OR REPLACE TEMP MACRO __oddduck_texts(x, lot, draw, how) AS
    __oddduck_sample(coalesce(x::VARCHAR, chr(0)), lot, draw, how);

-- Logarithms give a level that one huge value hardly moves.
CREATE OR REPLACE TEMP MACRO __oddduck_sums(x) AS {count: count(x), sum: sum(x), squares: sum(x * x)};
CREATE OR REPLACE TEMP MACRO __oddduck_moments(x) AS
    {plain: __oddduck_sums(x), logs: __oddduck_sums(ln(CASE WHEN x > 0 THEN x END))};

-- `probe` picks the overload. DuckDB cannot create a macro over overloads before it knows the types, so they come last.
CREATE OR REPLACE TEMP MACRO __oddduck_summary_as(probe, x, lot, draw, how) AS x;
CREATE OR REPLACE TEMP MACRO __oddduck_summary(x, lot, draw, how) AS __oddduck_summary_as(x, x, lot, draw, how);
CREATE OR REPLACE TEMP MACRO __oddduck_summary_as(probe, x, lot, draw, how) AS
    {present: count(x), sample: __oddduck_numbers(CASE WHEN x IS NOT NULL THEN 0 END, lot, draw, how)},
    (probe VARIANT, x, lot, draw, how) AS
        {present: count(x), sample: __oddduck_numbers(CASE WHEN x IS NOT NULL THEN 0 END, lot, draw, how)},
    (probe BOOLEAN, x, lot, draw, how) AS
        {present: count(x), sample: __oddduck_numbers(x, lot, draw, how), trues: count_if(x)::BIGINT},
    (probe HUGEINT, x, lot, draw, how) AS {
        present: count(x), sample: __oddduck_numbers(x, lot, draw, how), checksum: __oddduck_checksum(x, how),
        repeats: __oddduck_repeats(__oddduck_lot(x, how), how), moments: __oddduck_moments(x::DOUBLE)
    },
    -- Values whose squares could overflow count as infinite.
    (probe DOUBLE, x, lot, draw, how) AS {
        present: count_if(NOT isnan(x::DOUBLE))::BIGINT, sample: __oddduck_numbers(x, lot, draw, how),
        checksum: __oddduck_checksum(x, how), moments: __oddduck_moments(CASE WHEN abs(x::DOUBLE) < 1e140 THEN x::DOUBLE END)
    },
    (probe UUID, x, lot, draw, how) AS {
        present: count(x), sample: __oddduck_numbers(CASE WHEN x IS NOT NULL THEN 0 END, lot, draw, how),
        checksum: __oddduck_checksum(x, how), repeats: __oddduck_repeats(__oddduck_lot(x, how), how)
    },
    (probe VARCHAR, x, lot, draw, how) AS {
        present: count(x), checksum: __oddduck_checksum(x::VARCHAR, how),
        repeats: __oddduck_repeats(__oddduck_lot(x::VARCHAR, how), how),
        counts: list_filter(
            map_entries(__oddduck_counts(__oddduck_if_thin(how), __oddduck_bucket(x::VARCHAR))),
            lambda __oddduck_each: __oddduck_each['value'] > 0
        ),
        sample: list_transform(
            __oddduck_texts(x, lot, draw, how),
            lambda __oddduck_each: if(__oddduck_each = chr(0), 'NaN', __oddduck_bucket(__oddduck_each)::DOUBLE)
        ),
        labels: list_transform(__oddduck_texts(x, lot, draw, how), lambda __oddduck_each: left(__oddduck_each, 200))
    };
CREATE OR REPLACE TEMP MACRO __oddduck_counts(if_thin BOOLEAN, bucket) AS histogram(bucket),
    (if_thin INTEGER, bucket) AS histogram_exact(bucket, range(1024)::SMALLINT[]);
CREATE OR REPLACE TEMP MACRO __oddduck_row_repeats(if_thin BOOLEAN, hashed, how) AS
    {count: count(*), different: count(DISTINCT hashed)},
    (if_thin INTEGER, hashed, how) AS __oddduck_repeats(__oddduck_lot(hashed, how), how);
CREATE OR REPLACE TEMP MACRO __oddduck_different(x) AS count(DISTINCT x), (x BOOLEAN) AS (max(x)::INTEGER - min(x)::INTEGER + 1);
