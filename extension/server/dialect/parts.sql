-- The macros from which the rules in this folder build their translations.

-- A cast that cannot succeed, for error() is volatile and so barred from a window's keys. errors.py finds the message.
CREATE MACRO fail(state, message) AS [NULL][('SQLSTATE ' || state || ': ' || message || chr(10))::INT];
CREATE MACRO readable(x, plain, type) AS CASE WHEN regexp_full_match(x, plain) THEN x ELSE postgres_read(x, type) END;
CREATE MACRO regardless_of(x, result) AS CASE WHEN x IS NULL THEN result ELSE result END;

-- Numbers. A numeric that no decimal can hold is a double, of which 15 digits count.
CREATE MACRO nonzero(dividend, divisor) AS CASE
    WHEN divisor != 0 THEN divisor
    WHEN dividend IS NOT NULL AND divisor = 0 THEN fail('22012', 'division by zero')
END;
-- Dividing whole numbers gives equal fractions the same double, where 0.3 / 0.1 would fall short of 3.
CREATE MACRO in_units(x, unit) AS round(x::DOUBLE * unit::DOUBLE);
-- From 2^52 on, the quotients of two neighbouring whole numbers may be one double.
CREATE MACRO quotient(dividend, divisor, unit, decides_rows) AS CASE
    WHEN decides_rows AND abs(in_units(dividend, unit)) >= 4.5e15
        AND length(trim(replace(dividend::VARCHAR, '.', ''), '-0')) > 15
    THEN fail('0A000', 'A quotient of ' || dividend || ' has too many digits to choose rows by. Write round(a / b, 6).')
    ELSE in_units(dividend, unit) / in_units(divisor, unit)
END;
CREATE MACRO decimal_quotient(dividend, divisor, result) AS result;  -- keeps the operands in reach
CREATE MACRO places_for(digits, size) AS digits - 1 - floor(log10(least(greatest(size, 1e-280), 1e280)))::INT;
CREATE MACRO to_15_digits(x) AS round(x, places_for(15, abs(x)));
CREATE MACRO to_6_digits(x) AS printf('%.6g', x::DOUBLE)::DOUBLE;
-- A sum is no finer than its larger term, so that 1.1 - 1 leaves no noise in what would be its last digits.
CREATE MACRO approximate_sum(x, y) AS list_transform(
    [[x, y]], lambda terms: round(terms[1] + terms[2], places_for(15, greatest(abs(terms[1]), abs(terms[2]))))
)[1];
CREATE MACRO approximate_remainder(x, y) AS approximate_sum(x, -y * trunc(to_15_digits(x / y)));
-- Past 15 digits, a double's own would be noise.
CREATE MACRO whole_number(x) AS CASE WHEN abs(x) < 2.3e15 THEN x::BIGINT::DECIMAL(38, 0) ELSE printf('%.14e', x)::DECIMAL(38, 0) END;
CREATE MACRO finite(x) AS CASE WHEN NOT isfinite(x) THEN fail('22003', 'value out of range') ELSE x END;
CREATE MACRO root(x) AS sqrt(CASE WHEN x < 0 THEN fail('2201F', 'cannot take square root of a negative number') ELSE x END);
CREATE MACRO positive(x) AS CASE WHEN x <= 0 THEN fail('2201E', 'cannot take logarithm of zero or a negative number') ELSE x END;
CREATE MACRO unless_nan(x) AS CASE WHEN isfinite(x) THEN x END;
CREATE MACRO bucket(x, low, high, count) AS CASE WHEN x + low + high + count IS NOT NULL
    THEN least(greatest(floor(to_15_digits((x - low) * count / nonzero(x, high - low))) + 1, 0), count + 1) END;

-- Dates and intervals.
CREATE MACRO months_of(x) AS year(x) * 12 + month(x);
CREATE MACRO microseconds_of(x) AS (hour(x) * 60 + minute(x)) * 60000000 + microsecond(x);
CREATE MACRO interval_of(months, days, microseconds) AS
    to_months(months::INT) + to_days(days::INT) + to_microseconds(microseconds::BIGINT);
CREATE MACRO interval_epoch(x) AS ((year(x) * 1461 + month(x) * 120 + day(x) * 4) * 21600000000) + microseconds_of(x);
-- A fraction of a month passes down to the days, and one of a day to the time. DuckDB's own rounds a little otherwise.
CREATE MACRO spare_days(months) AS round(months % 1 * 30, 6);
CREATE MACRO spare_seconds(p) AS round((p[2] % 1 + spare_days(p[1]) % 1) * 86400, 6);
CREATE MACRO scaled(x, factor, divisor) AS list_transform(
    [[months_of(x) * factor / divisor, day(x) * factor / divisor, microseconds_of(x) * factor / divisor]],
    lambda p: interval_of(
        trunc(p[1]), trunc(p[2]) + trunc(spare_days(p[1])) + trunc(spare_seconds(p) / 86400), p[3] + spare_seconds(p) % 86400 * 1e6
    )
)[1];
CREATE MACRO in_utc(x) AS CASE WHEN isfinite(x) THEN make_timestamp(epoch_us(x)) ELSE x::TIMESTAMP END;
-- Months and then days move the clock on the wall. The rest is time that passes.
CREATE MACRO add_on_wall(x, step) AS CASE WHEN step = INTERVAL 0 DAY THEN x ELSE (x::TIMESTAMP + step)::TIMESTAMPTZ END;
CREATE MACRO add_in_zone(x, step) AS
    add_on_wall(add_on_wall(x, to_months(months_of(step)::INT)), to_days(day(step)::INT)) + to_microseconds(microseconds_of(step));
CREATE MACRO finite_moment(x) AS CASE
    WHEN NOT isfinite(x) THEN fail('0A000', 'This field of an infinite date cannot be given on this server.')
    ELSE x
END;
CREATE MACRO skipping_year_0(year) AS year - (year < 1)::INT;
CREATE MACRO is_place(zone) AS CASE WHEN contains(zone, '/') THEN true ELSE postgres_zone_offset(zone) IS NULL END;
CREATE MACRO on_wall(zone, x) AS
    CASE WHEN is_place(zone) THEN timezone(zone, x) ELSE in_utc(x) + to_seconds(postgres_zone_offset(zone)) END;
CREATE MACRO from_wall(zone, x) AS
    CASE WHEN is_place(zone) THEN timezone(zone, x) ELSE timezone('UTC', x - to_seconds(postgres_zone_offset(zone))) END;
-- A century or a millennium begins with a year that ends in 1.
CREATE MACRO truncated(unit, x) AS CASE
    WHEN postgres_time_unit(unit) = 'century' THEN make_date((year(x) - 1) // 100 * 100 + 1, 1, 1)
    WHEN postgres_time_unit(unit) = 'millennium' THEN make_date((year(x) - 1) // 1000 * 1000 + 1, 1, 1)
    ELSE date_trunc(postgres_time_unit(unit), x)
END;
CREATE MACRO bin(stride, x, origin) AS CASE
    WHEN months_of(stride) != 0 OR epoch_us(stride) <= 0
        THEN fail('0A000', 'The stride of date_bin must be positive, and have no months.')
    ELSE x - to_microseconds(((epoch_us(x) - epoch_us(origin)) % epoch_us(stride) + epoch_us(stride)) % epoch_us(stride))
END;
CREATE MACRO to_precision(x, places) AS CASE WHEN places >= 6 THEN x
    ELSE x + to_microseconds(round(microsecond(x), places - 6) - microsecond(x)) END;
-- A client's now() is the start of its transaction. The name tells the cache that it reads the clock.
CREATE MACRO now(microseconds) AS make_timestamptz(microseconds::BIGINT);

-- Text. Postgres counts on past its front, where DuckDB would count from its end.
CREATE MACRO text_from(x, start) AS CASE WHEN start IS NOT NULL THEN substring(x, greatest(start::BIGINT, 1)) END,
    (x, start, width) AS CASE
        WHEN width < 0 AND x || start IS NOT NULL THEN fail('22011', 'negative substring length not allowed')
        WHEN start + width IS NOT NULL THEN substring(x, greatest(start, 1), greatest(width + least(start - 1, 0), 0))
    END;
CREATE MACRO overlaid(x, new, start, width) AS text_from(x, 1, start - 1) || new || text_from(x, start + width);
CREATE MACRO required_ident(x) AS CASE
    WHEN x IS NULL THEN fail('22004', 'null values cannot be formatted as an SQL identifier')
    ELSE postgres_quote_ident(x)
END;
CREATE MACRO literal(x) AS if(contains(x, '\'), 'E''', '''') || replace(replace(x, '''', ''''''), '\', '\\') || '''';
CREATE MACRO nullable_literal(x) AS coalesce(literal(x), 'NULL');
CREATE MACRO transposed(lists) AS
    list_transform([lists], lambda columns: list_transform(columns[1], lambda _, place: list_transform(columns, lambda texts: texts[place])))[1];
-- For each match its groups, or the whole of it if the pattern has none.
CREATE MACRO first_group(pattern) AS least(postgres_group_count(pattern), 1)::INT;
CREATE MACRO all_matches(x, pattern, flags) AS transposed(list_transform(
    generate_series(first_group(pattern), postgres_group_count(pattern)),
    lambda number: regexp_extract_all(x, postgres_re2_span(pattern, flags), number::INT)
));

-- Arrays. `shift` is 1 for one that counts from 0.
CREATE MACRO item_at(items, place, shift) AS items[CASE WHEN place + shift > 0 THEN place + shift END];
CREATE MACRO items_between(items, low, high, shift) AS
    CASE WHEN low + high::BIGINT IS NOT NULL THEN list_slice(items, greatest(low + shift, 1), greatest(high + shift, 0)) END;
CREATE MACRO item_count(items, dimension) AS CASE WHEN dimension = 1 THEN nullif(len(items), 0)
    ELSE fail('0A000', 'An array has one dimension on this server.') END;
CREATE MACRO joined_lists(a, b) AS CASE WHEN a IS NOT NULL OR b IS NOT NULL THEN list_concat(a, b) END;
CREATE MACRO has_item(items, x) AS CASE
    WHEN len(items) = 0 THEN false
    WHEN list_contains(items, x) THEN true
    WHEN x IS NOT NULL AND list_count(items) = len(items) THEN false
END;
CREATE MACRO has_all(items, wanted) AS
    CASE WHEN items IS NOT NULL THEN list_has_all(items, wanted) AND list_count(wanted) = len(wanted) END;
CREATE MACRO place_of(items, x) AS list_position(items, x)::INT;
CREATE MACRO without_item(items, x) AS list_filter(items, lambda each: each IS DISTINCT FROM x);
CREATE MACRO joined_items(texts, separator, null_text) AS CASE WHEN texts IS NOT NULL AND separator IS NOT NULL THEN coalesce(
    list_reduce(
        list_filter(list_transform(texts, lambda text: coalesce(text, null_text)), lambda text: text IS NOT NULL),
        lambda joined, text: concat(joined || separator, text), NULL::VARCHAR
    ), '') END;
CREATE MACRO in_order(items, direction) AS list_sort(list_filter(items, lambda item: item IS NOT NULL), direction);
CREATE MACRO item_at_share(items, share) AS CASE WHEN share BETWEEN 0 AND 1 THEN items[greatest(ceil(share * len(items))::BIGINT, 1)]
    WHEN share IS NOT NULL THEN fail('22003', 'percentile value is not between 0 and 1') END;
CREATE MACRO items_at_shares(items, shares) AS list_transform([nullif(items, [])], lambda sorted:
    CASE WHEN sorted IS NOT NULL THEN list_transform(shares, lambda share: item_at_share(sorted, share)) END)[1];

-- JSON.
CREATE MACRO json_index(place) AS '$[' || CASE WHEN place < 0 THEN '#' ELSE '' END || place || ']';
CREATE MACRO json_key(key) AS '$."' || replace(replace(key, '\', '\\'), '"', '\"') || '"';
CREATE MACRO json_pointer(keys) AS CASE WHEN len(keys) = 0 THEN '$' ELSE list_reduce(
    list_transform(keys, lambda key: CASE WHEN regexp_full_match(key, '-\d+')
        THEN fail('0A000', 'A path cannot count from the end of an array on this server. Use ->.')
        ELSE '/' || replace(replace(key, '~', '~0'), '/', '~1') END),
    lambda path, step: path || step) END;
CREATE MACRO jsonb_text_at(document, path) AS CASE WHEN json_type(document, path) IN ('OBJECT', 'ARRAY')
    THEN postgres_jsonb_text(json_extract(document, path)) ELSE json_extract_string(document, path) END;
CREATE MACRO json_of_kind(document, kind) AS CASE
    WHEN json_type(document) != kind THEN fail('22023', 'The JSON value is not an ' || lower(kind) || '.')
    ELSE document
END;
CREATE MACRO json_moment(text) AS regexp_replace(regexp_replace(text, ' ', 'T'), '(T.*[-+]\d\d)$', '\1:00');

-- The catalog.
CREATE MACRO object_id(kind, x, search_path) AS CASE
    WHEN x IS NOT NULL AND postgres_object_id(kind, x, search_path) IS NULL
        THEN fail(if(kind = 'regclass', '42P01', '42704'), '"' || x || '" does not exist')
    ELSE postgres_object_id(kind, x, search_path)
END;
CREATE MACRO comment_on(id, place) AS
    (SELECT fact_comment FROM memory.postgres.fact_comments WHERE fact_oid = id AND fact_column = place);
CREATE MACRO pg_get_keywords() AS TABLE FROM memory.postgres.pg_keywords;

-- Values as Postgres writes them.
CREATE MACRO bool_text(x) AS CASE WHEN x THEN 't' WHEN NOT x THEN 'f' END;
CREATE MACRO bytea_text(x) AS '\x' || lower(hex(x));
CREATE MACRO with_exponent(text) AS regexp_replace(regexp_replace(text, '\.0$|\.', ''), '^(-?\d)(\d*?)0*$', '\1.\2')
    .rtrim('.') || printf('e+%02d', length(ltrim(split_part(text, '.', 1), '-')) - 1);
CREATE MACRO float_text(x, first_with_exponent) AS CASE
    WHEN abs(x) < first_with_exponent THEN CASE WHEN x = trunc(x) THEN rtrim(rtrim(x::VARCHAR, '0'), '.') ELSE x::VARCHAR END
    WHEN abs(x) < 1e16 THEN with_exponent(x::VARCHAR)
    ELSE replace(replace(replace(x::VARCHAR, 'inf', 'Infinity'), '-nan', 'nan'), 'nan', 'NaN')
END;
CREATE MACRO approximate_text(x) AS CASE
    WHEN x = 0 THEN '0'
    WHEN NOT isfinite(x) THEN float_text(x, 0)
    WHEN abs(x) < 1e-4 THEN if(x < 0, '-', '') || '0.' || repeat('0', -split_part(printf('%.14e', x), 'e', 2)::INT - 1)
        || rtrim(replace(printf('%.14e', abs(x))[:16], '.', ''), '0')
    WHEN abs(x) < 999999999999999 THEN printf('%.15g', x)
    ELSE if(x < 0, '-', '') || rpad(replace(printf('%.14e', abs(x))[:16], '.', ''), split_part(printf('%.14e', x), 'e', 2)::INT + 1, '0')
END;
CREATE MACRO moment_text(x) AS CASE WHEN x < '0001-01-02' AND contains(x::VARCHAR, '(')
    THEN replace(x::VARCHAR, ' (BC)', '') || ' BC' ELSE x::VARCHAR END;
-- Postgres marks a positive part that follows a negative one.
CREATE MACRO interval_text(x) AS regexp_replace(regexp_replace(
    replace(x::VARCHAR, 'month', 'mon'), '-1 (year|mon|day)\b', '-1 \1s', 'g'), '(-\d+ \w+ )(\d)', '\1+\2', 'g');
-- JSON has no bare Infinity or NaN. Each match gets two marks: those around a word become quotes.
CREATE MACRO json_text(x) AS CASE WHEN regexp_matches(x::JSON::VARCHAR, 'Infinity|NaN') THEN replace(replace(regexp_replace(
    x::JSON::VARCHAR, '("(?:[^"\\]|\\.)*")|(-?Infinity|NaN)', '\1' || chr(1) || '\2' || chr(1), 'g'
), repeat(chr(1), 2), ''), chr(1), '"') ELSE x::JSON::VARCHAR END;
CREATE MACRO array_text(texts) AS '{' || array_to_string(list_transform(texts, lambda text: CASE
    WHEN text IS NULL THEN 'NULL'
    WHEN regexp_matches(text, '(?i)^(null)?$|[{},"\\\s\v]') THEN '"' || regexp_replace(text, '["\\]', '\\\0', 'g') || '"'
    ELSE text
END), ',') || '}';
-- The same as an instant in UTC, without the calendar of a zone, which is slow.
CREATE MACRO utc_text(x) AS CASE WHEN x > '0001-01-02' AND isfinite(x) THEN make_timestamp(epoch_us(x))::VARCHAR || '+00'
    ELSE moment_text(x) END;

-- In binary, Postgres counts from the year 2000.
CREATE MACRO binary_date(x) AS
    CASE WHEN isfinite(x) THEN (x - DATE '2000-01-01')::INT WHEN x = 'infinity' THEN 2147483647 WHEN x = '-infinity' THEN (-2147483648)::INT END;
CREATE MACRO binary_timestamp(x) AS CASE WHEN isfinite(x) THEN epoch_us(x) - 946684800000000
    WHEN x = 'infinity' THEN 9223372036854775807 WHEN x = '-infinity' THEN (-9223372036854775808)::BIGINT END;
CREATE MACRO binary_interval(x) AS
    unhex(lpad(hex(microseconds_of(x)), 16, '0') || right(lpad(hex(day(x)), 16, '0'), 8)
        || right(lpad(hex(months_of(x)), 16, '0'), 8));
CREATE MACRO binary_uuid(x) AS unhex(replace(x::VARCHAR, '-', ''));
