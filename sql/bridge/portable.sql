-- A value in a form that crosses Arrow unharmed. Values that cannot be features cross as text if they
-- may be needed as a group's key, and otherwise not at all.
-- DuckDB cannot create a macro over overloads before it knows the types, so they come in last.
CREATE OR REPLACE TEMP MACRO __oddduck_portable_as(probe, x, has_groups) AS x;
CREATE OR REPLACE TEMP MACRO __oddduck_portable(x, has_groups) AS __oddduck_portable_as(x, x, has_groups);

-- `probe` picks the overload and is cast to its type, while `x` keeps its own.
CREATE OR REPLACE TEMP MACRO __oddduck_portable_as(probe, x, has_groups) AS CASE WHEN has_groups THEN x::VARCHAR END,
    (probe VARIANT, x, has_groups) AS CASE WHEN has_groups THEN x::VARCHAR END,
    (probe BOOLEAN, x, has_groups) AS x,
    (probe BIGINT, x, has_groups) AS x,
    (probe UBIGINT, x, has_groups) AS x,
    (probe DOUBLE, x, has_groups) AS x,
    (probe DOUBLE[], x, has_groups) AS x,
    (probe HUGEINT[], x, has_groups) AS x::DOUBLE[],
    (probe UHUGEINT[], x, has_groups) AS x::DOUBLE[],
    (probe BIGINT[], x, has_groups) AS x,
    (probe TIMESTAMP, x, has_groups) AS x,
    (probe TIMESTAMP_NS, x, has_groups) AS x,
    (probe TIMESTAMPTZ, x, has_groups) AS x,
    -- From DuckDB 2: (probe TIMESTAMPTZ_NS, x, has_groups) AS x,
    (probe TIME, x, has_groups) AS x,
    (probe TIME_NS, x, has_groups) AS x,
    -- Texts that the column's collation makes equal cross as one. The test is settled while planning.
    (probe VARCHAR, x, has_groups) AS CASE
        WHEN if(false, probe, 'A') = 'á' THEN strip_accents(lower(x::VARCHAR))
        WHEN if(false, probe, 'A') = 'a' THEN lower(x::VARCHAR)
        WHEN if(false, probe, 'a') = 'á' THEN strip_accents(x::VARCHAR)
        ELSE x::VARCHAR
    END,
    (probe UUID, x, has_groups) AS x::VARCHAR,
    (probe HUGEINT, x, has_groups) AS {number: x::DOUBLE, text: x::VARCHAR},
    (probe UHUGEINT, x, has_groups) AS {number: x::DOUBLE, text: x::VARCHAR},
    (probe BIGNUM, x, has_groups) AS {number: x::VARCHAR::DOUBLE, text: x::VARCHAR},
    (probe TIMETZ, x, has_groups) AS {number: epoch(x) - date_part('timezone', x), text: x::VARCHAR},
    -- A year is 12 months of 30 days, as when DuckDB compares intervals.
    (probe INTERVAL, x, has_groups) AS {
        number: (((year(x) * 12 + month(x)) * 30 + day(x))::DOUBLE * 24 + hour(x)) * 3600
            + minute(x) * 60 + microsecond(x) / 1e6,
        text: x::VARCHAR
    };
