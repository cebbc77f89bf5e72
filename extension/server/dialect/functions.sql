-- Postgres's functions and operators that DuckDB lacks or defines otherwise. overloads.py makes a macro of each.
-- The types are Postgres's. A parameter without one takes any, and a result without one has DuckDB's.
-- One that is `shown` takes any, as the text that a client would get.
-- A parameter such as :now is a fact of the session, from naming.py. The body of a SETOF gives a list.

-- Numbers. An integer counts as a double. Outside a function's domain, DuckDB would give NaN or infinity.
CREATE FUNCTION sqrt(x float8) RETURNS float8 AS root(x);
CREATE FUNCTION sqrt(x numeric) RETURNS numeric AS root(x);
CREATE FUNCTION exp(x float8) RETURNS float8 AS finite(exp(x));
CREATE FUNCTION exp(x numeric) RETURNS numeric AS finite(exp(x));
CREATE FUNCTION power, pow(x float8, y float8) RETURNS float8 AS finite(pow(x, y));
CREATE FUNCTION power, pow(x numeric, y numeric) RETURNS numeric AS finite(pow(x, y));
CREATE FUNCTION ln(x float8) RETURNS float8 AS ln(positive(x));
CREATE FUNCTION ln(x numeric) RETURNS numeric AS ln(positive(x));
CREATE FUNCTION log, log10(x float8) RETURNS float8 AS log(positive(x));
CREATE FUNCTION log, log10(x numeric) RETURNS numeric AS log(positive(x));
CREATE FUNCTION log(base numeric, x numeric) RETURNS numeric AS log(positive(base), positive(x));
CREATE FUNCTION width_bucket(x float8, low float8, high float8, count int4) RETURNS int4 AS bucket(x, low, high, count);
CREATE FUNCTION width_bucket(x numeric, low numeric, high numeric, count int4) RETURNS int4 AS
    bucket(to_15_digits(x::DOUBLE), to_15_digits(low::DOUBLE), to_15_digits(high::DOUBLE), count);
CREATE FUNCTION sign(x float8) RETURNS float8 AS sign(x);
CREATE FUNCTION sign(x numeric) AS sign(x)::DECIMAL(1, 0);

-- Dates and intervals. `+` and `*` also take their operands the other way round.
CREATE FUNCTION +(x interval, y interval) RETURNS interval AS x + y;
CREATE FUNCTION +(x date, days int4) RETURNS date AS x + days;
CREATE FUNCTION +(x date, days int8) RETURNS date AS x + days::INT;
CREATE FUNCTION +(x time, step interval) RETURNS time AS x + step;
CREATE FUNCTION +(x timestamp, step interval) RETURNS timestamp AS x + step;
CREATE FUNCTION +(x timestamptz, step interval) RETURNS timestamptz AS add_in_zone(x, step);
CREATE FUNCTION -(x date, y date) RETURNS int4 AS x - y;
CREATE FUNCTION -(x time, y time) RETURNS interval AS to_microseconds(epoch_us(x) - epoch_us(y));
CREATE FUNCTION -(x timestamp, y timestamp) RETURNS interval AS x - y;
-- DuckDB would count calendar days, where Postgres's days are of 24 hours.
CREATE FUNCTION -(x timestamptz, y timestamptz) RETURNS interval AS in_utc(x) - in_utc(y);
CREATE FUNCTION -(x interval, y interval) RETURNS interval AS x - y;
CREATE FUNCTION -(x date, days int8) RETURNS date AS x - days::INT;
CREATE FUNCTION -(x time, step interval) RETURNS time AS x - step;
CREATE FUNCTION -(x timestamp, step interval) RETURNS timestamp AS x - step;
CREATE FUNCTION -(x timestamptz, step interval) RETURNS timestamptz AS add_in_zone(x, -step);
CREATE FUNCTION *(x interval, factor float8) RETURNS interval AS
    CASE WHEN factor = trunc(factor) THEN x * factor::BIGINT ELSE scaled(x, factor, 1) END;
CREATE FUNCTION /(x interval, divisor float8) RETURNS interval AS scaled(x, 1, nonzero(x, divisor));
CREATE FUNCTION age(x timestamptz, y timestamptz) RETURNS interval AS age(x::TIMESTAMP, y::TIMESTAMP);
CREATE FUNCTION age(x timestamp, y timestamp) RETURNS interval AS age(x, y);
CREATE FUNCTION age(:now, x timestamptz) RETURNS interval AS age(now::DATE::TIMESTAMP, x::TIMESTAMP);
CREATE FUNCTION age(:now, x timestamp) RETURNS interval AS age(now::DATE::TIMESTAMP, x);
CREATE FUNCTION date_bin(stride interval, x timestamptz, origin timestamptz) AS bin(stride, x, origin);
CREATE FUNCTION date_bin(stride interval, x timestamp, origin timestamp) AS bin(stride, x, origin);
CREATE FUNCTION timezone(zone text, x timestamptz) RETURNS timestamp AS on_wall(zone, x);
CREATE FUNCTION timezone(zone text, x timestamp) RETURNS timestamptz AS from_wall(zone, x);
CREATE FUNCTION timezone(zone interval, x timestamptz) RETURNS timestamp AS in_utc(x) + zone;
CREATE FUNCTION timezone(zone interval, x timestamp) RETURNS timestamptz AS timezone('UTC', x - zone);
CREATE FUNCTION date_trunc(unit text, x timestamptz) RETURNS timestamptz AS truncated(unit, x);
CREATE FUNCTION date_trunc(unit text, x timestamp) RETURNS timestamp AS truncated(unit, x);
CREATE FUNCTION date_trunc(unit text, x time) RETURNS interval AS date_trunc(postgres_time_unit(unit), to_microseconds(epoch_us(x)));
CREATE FUNCTION date_trunc(unit text, x interval) RETURNS interval AS CASE WHEN postgres_time_unit(unit) = 'week'
    THEN fail('0A000', 'unit "week" not supported for type interval') ELSE date_trunc(postgres_time_unit(unit), x) END;
CREATE FUNCTION date_trunc(unit text, x) RETURNS timestamp AS truncated(unit, x);
-- An hour that the clocks repeat keeps its offset.
CREATE FUNCTION date_trunc(unit text, x timestamptz, zone text) RETURNS timestamptz AS CASE
    WHEN postgres_time_unit(unit) IN ('hour', 'minute', 'second') THEN x - (on_wall(zone, x) - truncated(unit, on_wall(zone, x)))
    ELSE from_wall(zone, truncated(unit, on_wall(zone, x)))
END;
CREATE FUNCTION to_timestamp(seconds float8) AS to_timestamp(seconds);
CREATE FUNCTION make_date(year int4, month int4, day int4) AS make_date(year, month, day);
CREATE FUNCTION make_interval(years := 0, months := 0, weeks := 0, days := 0, hours := 0, mins := 0, secs := 0) AS
    interval_of(
        years * 12 + months, weeks * 7 + days, (hours::BIGINT * 60 + mins) * 60000000 + (secs::DOUBLE * 1e6)::BIGINT
    );

-- The session.
CREATE FUNCTION now, current_timestamp, transaction_timestamp(:now) RETURNS timestamptz AS now;
CREATE FUNCTION current_timestamp(:now, places) RETURNS timestamptz AS to_precision(now, places);
CREATE FUNCTION localtimestamp(:now, places := 6) RETURNS timestamp AS to_precision(now, places);
CREATE FUNCTION localtime(:now, places := 6) RETURNS time AS to_precision(now, places)::TIMESTAMP;
CREATE FUNCTION current_date(:now) RETURNS date AS now;
CREATE FUNCTION statement_timestamp, clock_timestamp(:clock) RETURNS timestamptz AS clock;
CREATE FUNCTION user, current_user, session_user, current_role, current_catalog, current_database() RETURNS name AS 'oddduck';
CREATE FUNCTION current_schema(:search_path) RETURNS name AS search_path[1];
CREATE FUNCTION current_schemas(:search_path, implicit) AS if(implicit, ['pg_catalog'] || search_path, search_path);
CREATE FUNCTION pg_backend_pid(:process_id) RETURNS int4 AS process_id;
CREATE FUNCTION version(:server_version) RETURNS text AS 'PostgreSQL ' || server_version;
CREATE FUNCTION pg_sleep(seconds) RETURNS text AS sleep_ms((seconds * 1000)::BIGINT);

-- Text. By default, DuckDB would trim every kind of space.
CREATE FUNCTION btrim(x text, characters text := ' ') AS trim(x, characters);
CREATE FUNCTION ltrim(x text, characters text := ' ') AS ltrim(x, characters);
CREATE FUNCTION rtrim(x text, characters text := ' ') AS rtrim(x, characters);
CREATE FUNCTION length, char_length, character_length(x) RETURNS int4 AS length(x);
CREATE FUNCTION length, octet_length(x bytea) RETURNS int4 AS octet_length(x);
CREATE FUNCTION octet_length(x shown) RETURNS int4 AS strlen(x);
CREATE FUNCTION bit_length(x text) RETURNS int4 AS bit_length(x);
CREATE FUNCTION strpos, position(x text, part text) RETURNS int4 AS strpos(x, part);
CREATE FUNCTION chr(code int4) AS chr(code);
CREATE FUNCTION left(x text, width int4) AS left(x, width);
CREATE FUNCTION right(x text, width int4) AS right(x, width);
CREATE FUNCTION repeat(x text, times int4) AS repeat(x, times);
CREATE FUNCTION substring(x text, pattern text) AS regexp_extract_all(x, postgres_re2_span(pattern, ''), first_group(pattern))[1];
CREATE FUNCTION substr, substring(x text, start int4) AS text_from(x, start);
CREATE FUNCTION substr, substring(x text, start int4, width int4) AS text_from(x, start, width);
CREATE FUNCTION overlay(x text, new text, start int4) AS overlaid(x, new, start, length(new));
CREATE FUNCTION overlay(x text, new text, start int4, width int4) AS overlaid(x, new, start, width);
CREATE FUNCTION lpad(x text, width int4, fill text := ' ') AS
    CASE WHEN fill = '' THEN left(x, width * (width > 0)::INT) ELSE lpad(x, width::INT, fill) END;
CREATE FUNCTION rpad(x text, width int4, fill text := ' ') AS
    CASE WHEN fill = '' THEN left(x, width * (width > 0)::INT) ELSE rpad(x, width::INT, fill) END;
CREATE FUNCTION split_part(x text, separator text, place int4) AS CASE
    WHEN x IS NULL OR separator IS NULL OR place IS NULL THEN NULL
    WHEN place = 0 THEN fail('22023', 'field position must not be zero')
    WHEN separator = '' THEN if(abs(place) = 1, x, '')
    ELSE coalesce(string_split(x, separator)[place], '')
END;
CREATE FUNCTION string_to_array(x, separator) AS CASE
    WHEN x = '' THEN []
    WHEN separator = '' AND x IS NOT NULL THEN [x]
    ELSE string_split(x, coalesce(separator, ''))
END;
CREATE FUNCTION initcap(x) AS joined_items(
    list_transform(regexp_extract_all(x, '[\pL\pN]+|[^\pL\pN]+'), lambda word: upper(word[1]) || lower(word[2:])), '', NULL
);
CREATE FUNCTION upper(x) AS replace(upper(x), 'ẞ', 'ß');
CREATE FUNCTION sha256(x) AS unhex(sha256(x));
CREATE FUNCTION encode(x) AS encode(x);
CREATE FUNCTION encode(x bytea, format) AS CASE lower(format)
    WHEN 'hex' THEN lower(hex(x))
    WHEN 'base64' THEN regexp_replace(base64(x), '.{76}', '\0' || chr(10), 'g')
    ELSE fail('0A000', 'encode takes hex or base64 on this server.')
END;
CREATE FUNCTION decode(x) AS decode(x);
CREATE FUNCTION decode(x, format) AS CASE lower(format)
    WHEN 'hex' THEN postgres_read('\x' || x, 17)::BLOB
    WHEN 'base64' THEN from_base64(regexp_replace(x, '\s', '', 'g'))
    ELSE fail('0A000', 'decode takes hex or base64 on this server.')
END;
CREATE FUNCTION convert_from(x bytea, encoding) AS CASE
    WHEN upper(encoding) IN ('UTF8', 'UTF-8') THEN decode(x)
    ELSE fail('0A000', 'convert_from takes UTF8 on this server.')
END;
CREATE FUNCTION to_hex(x int8) AS lower(hex(x));
CREATE FUNCTION to_hex(x int4) AS lower(hex(x::BIGINT & 4294967295));
CREATE FUNCTION parse_ident(x) AS postgres_parse_ident(x);
CREATE FUNCTION quote_ident(x) AS postgres_quote_ident(x);

-- Regular expressions, which patterns.py translates.
CREATE FUNCTION similar_to(x shown, pattern text) RETURNS bool AS regexp_full_match(x, postgres_re2_similar(pattern));
CREATE FUNCTION regexp_like(x shown, pattern text, flags text := '') RETURNS bool AS regexp_matches(x, postgres_re2(pattern, flags));
CREATE FUNCTION regexp_count(x text, pattern text) RETURNS int4 AS len(regexp_extract_all(x, postgres_re2_span(pattern, 'g')));
CREATE FUNCTION regexp_substr(x text, pattern text) AS regexp_extract_all(x, postgres_re2_span(pattern, ''))[1];
CREATE FUNCTION regexp_match(x text, pattern text, flags text := '') AS all_matches(x, pattern, flags)[1];
CREATE FUNCTION regexp_matches(x text, pattern text, flags text := '') RETURNS SETOF AS
    all_matches(x, pattern, flags)[1:if(contains(flags, 'g'), -1, 1)];
CREATE FUNCTION regexp_replace(x text, pattern text, new text, flags text := '') AS
    regexp_replace(x, postgres_re2_span(pattern, flags), postgres_re2_replacement(new, pattern), if(contains(flags, 'g'), 'g', ''));
CREATE FUNCTION regexp_split_to_array(x text, pattern text, flags text := '') AS
    string_split_regex(x, postgres_re2_span(pattern, flags || 'g'));
CREATE FUNCTION regexp_split_to_table(x text, pattern text, flags text := '') RETURNS SETOF text AS
    string_split_regex(x, postgres_re2_span(pattern, flags || 'g'));

-- Arrays. An int2vector counts from 0.
CREATE FUNCTION array_length, array_upper(items, dimension int4 := 1) RETURNS int4 AS item_count(items, dimension);
CREATE FUNCTION array_upper(items int2vector, dimension int4) RETURNS int4 AS item_count(items, dimension) - 1;
CREATE FUNCTION array_lower(items, dimension int4) RETURNS int4 AS sign(item_count(items, dimension));
CREATE FUNCTION array_lower(items int2vector, dimension int4) RETURNS int4 AS 0 * item_count(items, dimension);
CREATE FUNCTION _pg_expandarray(items) RETURNS SETOF AS list_transform(items, lambda item, place: {x: item, n: place::INT});

-- JSON. documents.py makes json_each of the keys and the values.
CREATE FUNCTION json_typeof, jsonb_typeof(x) AS CASE
    WHEN json_type(x) IN ('BIGINT', 'UBIGINT', 'DOUBLE') THEN 'number'
    ELSE replace(lower(json_type(x)), 'varchar', 'string')
END;
CREATE FUNCTION json_array_length, jsonb_array_length(x json) RETURNS int4 AS json_array_length(json_of_kind(x, 'ARRAY'));
CREATE FUNCTION json_array_elements(x json) RETURNS SETOF json AS json_of_kind(x, 'ARRAY') -> '$[*]';
CREATE FUNCTION jsonb_array_elements(x jsonb) RETURNS SETOF jsonb AS json_of_kind(x, 'ARRAY') -> '$[*]';
CREATE FUNCTION json_array_elements_text, jsonb_array_elements_text(x json) RETURNS SETOF text AS
    json_of_kind(x, 'ARRAY') ->> '$[*]';
CREATE FUNCTION json_object_keys, jsonb_object_keys(x json) RETURNS SETOF text AS json_keys(json_of_kind(x, 'OBJECT'));
CREATE FUNCTION json_object_values(x json) RETURNS SETOF json AS json_of_kind(x, 'OBJECT') -> '$.*';
CREATE FUNCTION jsonb_object_values(x jsonb) RETURNS SETOF jsonb AS json_of_kind(x, 'OBJECT') -> '$.*';
CREATE FUNCTION json_object_values_text, jsonb_object_values_text(x json) RETURNS SETOF text AS
    json_of_kind(x, 'OBJECT') ->> '$.*';

-- The catalog.
CREATE FUNCTION to_regclass(:search_path, x text) RETURNS regclass AS postgres_object_id('regclass', x, search_path);
CREATE FUNCTION to_regtype(:search_path, x text) RETURNS regtype AS postgres_object_id('regtype', x, search_path);
CREATE FUNCTION format_type(id oid, modifier int4) AS replace(
    postgres_object_name(id::BIGINT), 'numeric',
    CASE WHEN modifier > 0 THEN format('numeric({},{})', (modifier - 4) >> 16, (modifier - 4) & 65535) ELSE 'numeric' END
);
CREATE FUNCTION pg_table_is_visible(:search_path, id) RETURNS bool AS
    id IN (SELECT fact_oid FROM memory.postgres.facts WHERE list_contains(search_path, fact_schema));
CREATE FUNCTION pg_get_constraintdef, pg_get_viewdef(id regclass, pretty := true) AS
    (SELECT fact_definition FROM memory.postgres.facts WHERE fact_oid = id);
CREATE FUNCTION pg_get_indexdef(id, place := 0, pretty := true) AS (
    SELECT if(place = 0, ' USING btree (' || array_to_string(fact_columns, ', ') || ')', fact_columns[place])
    FROM memory.postgres.facts WHERE fact_oid = id
);
CREATE FUNCTION pg_get_function_arguments, pg_get_function_identity_arguments(id) AS
    (SELECT array_to_string(fact_columns, ', ') FROM memory.postgres.facts WHERE fact_oid = id);
CREATE FUNCTION col_description(id oid, place int4) AS comment_on(id, place);
CREATE FUNCTION obj_description(id oid, class := NULL) AS comment_on(id, 0);
CREATE FUNCTION pg_get_expr(expression, id, pretty := true) RETURNS text AS expression;
CREATE FUNCTION pg_partition_ancestors(id regclass) RETURNS SETOF regclass AS [id];
-- The role is optional, and the privilege comes last.
CREATE FUNCTION has_table_privilege, has_any_column_privilege, has_column_privilege(a, b, c := NULL, d := NULL) AS
    coalesce(d::TEXT, c::TEXT, b::TEXT) ILIKE '%select%';
CREATE FUNCTION has_schema_privilege(a, b, c := NULL) AS coalesce(c::TEXT, b::TEXT) ILIKE '%usage%';
CREATE FUNCTION has_database_privilege(a, b, c := NULL) AS coalesce(c::TEXT, b::TEXT) ILIKE '%connect%';

-- What is the same in every served file.
CREATE FUNCTION pg_type_is_visible, pg_function_is_visible, pg_collation_is_visible(id) AS true;
CREATE FUNCTION pg_indexam_has_property(id, property) AS true;
CREATE FUNCTION pg_relation_is_publishable, pg_is_other_temp_schema, pg_is_in_recovery(id := NULL) AS false;
CREATE FUNCTION pg_get_statisticsobjdef_columns, pg_get_triggerdef, pg_get_ruledef, pg_get_partkeydef,
    pg_get_serial_sequence, shobj_description(id, detail := NULL) RETURNS text AS NULL;
CREATE FUNCTION pg_table_size, pg_relation_size, pg_total_relation_size, pg_indexes_size, pg_database_size(id) AS NULL::BIGINT;
CREATE FUNCTION pg_encoding_to_char, pg_client_encoding(id := NULL) AS 'UTF8';
CREATE FUNCTION pg_tablespace_location, pg_advisory_unlock_all(id := NULL) AS '';
CREATE FUNCTION pg_get_function_result(id) AS 'SETOF record';
CREATE FUNCTION pg_get_userbyid(id) AS 'oddduck';
CREATE FUNCTION pg_stat_get_numscans(id) AS 0::BIGINT;
CREATE FUNCTION pg_my_temp_schema() AS 0;
