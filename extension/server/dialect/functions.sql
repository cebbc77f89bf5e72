-- Postgres's functions that DuckDB lacks or defines otherwise. A client's call of any name here comes here.

CREATE MACRO lpad(x, width, fill := ' ') AS CASE
    WHEN fill = '' THEN memory.postgres.text_from(x, 1, width * (width > 0)::INT)
    ELSE system.main.lpad(x, width::INT, fill)
END;
CREATE MACRO rpad(x, width, fill := ' ') AS CASE
    WHEN fill = '' THEN memory.postgres.text_from(x, 1, width * (width > 0)::INT)
    ELSE system.main.rpad(x, width::INT, fill)
END;
CREATE MACRO split_part(x, separator, place) AS CASE
    WHEN x IS NULL OR separator IS NULL OR place IS NULL THEN NULL
    WHEN place = 0 THEN memory.postgres.fail('22023', 'field position must not be zero')
    WHEN separator = '' THEN if(abs(place) = 1, x, '')
    ELSE coalesce(string_split(x, separator)[place], '')
END;
CREATE MACRO string_to_array(x, separator) AS CASE
    WHEN x = '' THEN []
    WHEN separator = '' AND x IS NOT NULL THEN [x]
    ELSE string_split(x, coalesce(separator, ''))
END;
CREATE MACRO initcap(x) AS memory.postgres.joined_items(
    list_transform(regexp_extract_all(x, '[\pL\pN]+|[^\pL\pN]+'), lambda word: upper(word[1]) || lower(word[2:])), '', NULL
);
CREATE MACRO upper(x) AS replace(system.main.upper(x), 'ẞ', 'ß');
CREATE MACRO sha256(x) AS unhex(system.main.sha256(x));
CREATE MACRO encode(x) AS system.main.encode(x), (x, format) AS CASE lower(format)
    WHEN 'hex' THEN lower(hex(x))
    WHEN 'base64' THEN regexp_replace(base64(x), '.{76}', '\0' || chr(10), 'g')
    ELSE memory.postgres.fail('0A000', 'encode takes hex or base64 on this server.')
END;
CREATE MACRO decode(x) AS system.main.decode(x), (x, format) AS CASE lower(format)
    WHEN 'hex' THEN postgres_read('\x' || x, 17)::BLOB
    WHEN 'base64' THEN from_base64(regexp_replace(x, '\s', '', 'g'))
    ELSE memory.postgres.fail('0A000', 'decode takes hex or base64 on this server.')
END;
CREATE MACRO convert_from(x, encoding) AS CASE
    WHEN upper(encoding) IN ('UTF8', 'UTF-8') THEN system.main.decode(x)
    ELSE memory.postgres.fail('0A000', 'convert_from takes UTF8 on this server.')
END;
CREATE MACRO to_hex(x INTEGER) AS lower(hex(x::BIGINT & 4294967295)), (x BIGINT) AS lower(hex(x));
CREATE MACRO parse_ident(x) AS postgres_parse_ident(x);
CREATE MACRO quote_ident(x) AS postgres_quote_ident(x);
CREATE MACRO required_ident(x) AS CASE
    WHEN x IS NULL THEN memory.postgres.fail('22004', 'null values cannot be formatted as an SQL identifier')
    ELSE postgres_quote_ident(x)
END;
CREATE MACRO quote_literal(x) AS
    if(contains(x, '\'), 'E''', '''') || replace(replace(x, '''', ''''''), '\', '\\') || '''';
CREATE MACRO quote_nullable(x) AS coalesce(memory.postgres.quote_literal(x), 'NULL');
CREATE MACRO make_interval(years := 0, months := 0, weeks := 0, days := 0, hours := 0, mins := 0, secs := 0) AS
    memory.postgres.interval_of(
        years * 12 + months, weeks * 7 + days, (hours::BIGINT * 60 + mins) * 60000000 + (secs::DOUBLE * 1e6)::BIGINT
    );
CREATE MACRO json_typeof(x) AS CASE
    WHEN json_type(x) IN ('BIGINT', 'UBIGINT', 'DOUBLE') THEN 'number'
    ELSE replace(lower(json_type(x)), 'varchar', 'string')
END;
CREATE MACRO jsonb_typeof(x) AS memory.postgres.json_typeof(x);
CREATE MACRO json_array_length(x) AS CASE
    WHEN json_type(x) != 'ARRAY' THEN memory.postgres.fail('22023', 'cannot get array length of a non-array')
    ELSE system.main.json_array_length(x)::INT
END;
CREATE MACRO jsonb_array_length(x) AS memory.postgres.json_array_length(x);
CREATE MACRO pg_sleep(seconds) AS sleep_ms((seconds * 1000)::BIGINT)::TEXT;
CREATE MACRO pg_advisory_unlock_all() AS '';

-- The catalog's. naming.py adds the argument `search_path`.
CREATE MACRO object_id(kind, x, search_path) AS CASE
    WHEN x IS NOT NULL AND postgres_object_id(kind, x, search_path) IS NULL
        THEN memory.postgres.fail(if(kind = 'regclass', '42P01', '42704'), '"' || x || '" does not exist')
    ELSE postgres_object_id(kind, x, search_path)
END;
CREATE MACRO to_regclass(x, search_path) AS postgres_object_id('regclass', x, search_path);
CREATE MACRO to_regtype(x, search_path) AS postgres_object_id('regtype', x, search_path);
CREATE MACRO format_type(id, modifier) AS replace(
    postgres_object_name(id::BIGINT), 'numeric',
    CASE WHEN modifier > 0 THEN format('numeric({},{})', (modifier - 4) >> 16, (modifier - 4) & 65535) ELSE 'numeric' END
);
CREATE MACRO pg_table_is_visible(id, search_path) AS
    id IN (SELECT fact_oid FROM memory.postgres.facts WHERE list_contains(search_path, fact_schema));
CREATE MACRO pg_type_is_visible(id) AS true;
CREATE MACRO pg_function_is_visible(id) AS true;
CREATE MACRO pg_collation_is_visible(id) AS true;
CREATE MACRO pg_get_constraintdef(id, pretty := true) AS
    (SELECT fact_definition FROM memory.postgres.facts WHERE fact_oid = id);
CREATE MACRO pg_get_viewdef(id, pretty := true) AS memory.postgres.pg_get_constraintdef(id);
CREATE MACRO pg_get_indexdef(id, place := 0, pretty := true) AS (
    SELECT if(place = 0, ' USING btree (' || array_to_string(fact_columns, ', ') || ')', fact_columns[place])
    FROM memory.postgres.facts WHERE fact_oid = id
);
CREATE MACRO pg_get_function_arguments(id) AS
    (SELECT array_to_string(fact_columns, ', ') FROM memory.postgres.facts WHERE fact_oid = id);
CREATE MACRO pg_get_function_result(id) AS 'SETOF record';
CREATE MACRO col_description(id, place) AS
    (SELECT fact_comment FROM memory.postgres.fact_comments WHERE fact_oid = id AND fact_column = place);
CREATE MACRO obj_description(id, class := NULL) AS memory.postgres.col_description(id, 0);
CREATE MACRO shobj_description(id, class) AS NULL::TEXT;
CREATE MACRO pg_get_expr(expression, id, pretty := true) AS expression::TEXT;
CREATE MACRO pg_get_serial_sequence(relation, name) AS NULL::TEXT;
CREATE MACRO pg_get_statisticsobjdef_columns(id) AS NULL::TEXT;
CREATE MACRO pg_get_triggerdef(id, pretty := true) AS NULL::TEXT;
CREATE MACRO pg_get_ruledef(id, pretty := true) AS NULL::TEXT;
CREATE MACRO pg_get_userbyid(id) AS 'oddduck';
CREATE MACRO pg_get_keywords() AS TABLE FROM memory.postgres.pg_keywords;
CREATE MACRO pg_relation_is_publishable(id) AS false;
CREATE MACRO pg_encoding_to_char(id) AS 'UTF8';
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_table_size(id) AS NULL::BIGINT;
CREATE MACRO pg_relation_size(id) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(id) AS NULL::BIGINT;
CREATE MACRO pg_indexam_has_property(id, property) AS true;
CREATE MACRO current_schemas(implicit, search_path) AS if(implicit, ['pg_catalog'] || search_path, search_path);
CREATE MACRO _pg_expandarray(items) AS unnest(list_transform(items, lambda item, place: {x: item, n: place::INT}));
CREATE MACRO has_table_privilege(relation, privilege) AS privilege ILIKE '%select%',
    (role, relation, privilege) AS privilege ILIKE '%select%';
CREATE MACRO has_any_column_privilege(relation, privilege) AS privilege ILIKE '%select%',
    (role, relation, privilege) AS privilege ILIKE '%select%';
CREATE MACRO has_schema_privilege(namespace, privilege) AS privilege ILIKE '%usage%',
    (role, namespace, privilege) AS privilege ILIKE '%usage%';
CREATE MACRO has_column_privilege(relation, place, privilege) AS privilege ILIKE '%select%',
    (role, relation, place, privilege) AS privilege ILIKE '%select%';
CREATE MACRO has_database_privilege(base, privilege) AS privilege ILIKE '%connect%',
    (role, base, privilege) AS privilege ILIKE '%connect%';
CREATE MACRO pg_get_partkeydef(id) AS NULL::TEXT;
CREATE MACRO pg_get_function_identity_arguments(id) AS memory.postgres.pg_get_function_arguments(id);
CREATE MACRO pg_stat_get_numscans(id) AS 0::BIGINT;
CREATE MACRO pg_indexes_size(id) AS NULL::BIGINT;
CREATE MACRO pg_database_size(id) AS NULL::BIGINT;
CREATE MACRO pg_tablespace_location(id) AS '';
CREATE MACRO pg_my_temp_schema() AS 0;
CREATE MACRO pg_is_other_temp_schema(id) AS false;
CREATE MACRO pg_client_encoding() AS 'UTF8';
