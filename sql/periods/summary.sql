-- What period_outliers keeps of one column in one period. udfs/periods/summaries.py reads it.
-- Each part has a bounded size, and none depends on the order of the rows.

-- The share of repeats among the values of least hash. Equal values hash alike, so they are sampled together.
CREATE OR REPLACE TEMP MACRO __oddduck_repeats(hashed) AS
    1 - list_unique(min(hashed, 256)) / len(min(hashed, 256));

-- Logarithms give a level that one huge value hardly moves. Values whose squares could overflow are left out.
CREATE OR REPLACE TEMP MACRO __oddduck_moments(x) AS {
    count: count(x),
    sum: sum(x),
    squares: sum(x * x),
    positive: count_if(x > 0)::BIGINT,
    logs: sum(ln(CASE WHEN x > 0 THEN x END)),
    squared_logs: sum(ln(CASE WHEN x > 0 THEN x END) * ln(CASE WHEN x > 0 THEN x END))
};

-- Labels are counted by a short hash, and named from a sample of the rows. The commonest are kept.
CREATE OR REPLACE TEMP MACRO __oddduck_bucket(label) AS (hash(label) & 1023)::SMALLINT;
CREATE OR REPLACE TEMP MACRO __oddduck_labels(label, row_hash) AS list_transform(
    [{
        counts: map_entries(histogram(CASE WHEN label IS NOT NULL THEN __oddduck_bucket(label) END)),
        names: list_sort(list_distinct(min_by(label, row_hash, 128)), 'ASC')
    }],
    lambda __oddduck_all: {
        counts: list_sort(list_transform(
            __oddduck_all['counts'], lambda __oddduck_each: {count: __oddduck_each['value'], bucket: __oddduck_each['key']}
        ), 'DESC')[:48],
        names: list_transform(
            __oddduck_all['names'],
            lambda __oddduck_each: {bucket: __oddduck_bucket(__oddduck_each), name: left(__oddduck_each, 200)}
        )
    }
)[1];

-- `probe` picks the overload. DuckDB cannot create a macro over overloads before it knows the types, so they come last.
CREATE OR REPLACE TEMP MACRO __oddduck_summary_as(probe, x, row_hash) AS x;
CREATE OR REPLACE TEMP MACRO __oddduck_summary(x, row_hash) AS __oddduck_summary_as(x, x, row_hash);
CREATE OR REPLACE TEMP MACRO __oddduck_summary_as(probe, x, row_hash) AS {present: count(x)},
    (probe VARIANT, x, row_hash) AS {present: count(x)},
    (probe BOOLEAN, x, row_hash) AS {present: count(x), trues: count_if(x)::BIGINT},
    (probe HUGEINT, x, row_hash) AS {
        present: count(x),
        moments: __oddduck_moments(x::DOUBLE),
        repeats: __oddduck_repeats(CASE WHEN x IS NOT NULL THEN hash(x) END)
    },
    (probe DOUBLE, x, row_hash) AS {
        present: count_if(NOT isnan(x::DOUBLE))::BIGINT,
        moments: __oddduck_moments(CASE WHEN abs(x::DOUBLE) < 1e140 THEN x::DOUBLE END)
    },
    (probe UUID, x, row_hash) AS {
        present: count(x),
        repeats: __oddduck_repeats(CASE WHEN x IS NOT NULL THEN hash(x) END)
    },
    (probe VARCHAR, x, row_hash) AS {
        present: count(x),
        labels: __oddduck_labels(x::VARCHAR, row_hash),
        repeats: __oddduck_repeats(CASE WHEN x IS NOT NULL THEN hash(x) END)
    };
