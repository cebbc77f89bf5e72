-- Postgres's functions that DuckDB lacks or defines otherwise. A client's call of any name here comes here.

-- For meaning.py.
CREATE MACRO as_numeric(x) AS x * 1::DECIMAL(1, 0);
CREATE MACRO text_as_numeric(x) AS x::DOUBLE;
CREATE MACRO summand_as(probe, x) AS x;
CREATE MACRO summand(x) AS memory.postgres.summand_as(x, x);
CREATE OR REPLACE MACRO summand_as(probe, x) AS x,
    (probe INTEGER, x) AS x, (probe BIGINT, x) AS x::DECIMAL(19, 0), (probe HUGEINT, x) AS x::DECIMAL(38, 0),
    (probe BIGNUM, x) AS x::VARCHAR::DECIMAL(38, 0), (probe DOUBLE, x) AS x;
CREATE MACRO aggregate_as_summand(x) AS x * 1::DECIMAL(1, 0);
CREATE MACRO first_match(x, pattern, part) AS CASE WHEN regexp_matches(x, pattern) THEN regexp_extract(x, pattern, part) END;
CREATE MACRO substring_from(x, start) AS CASE WHEN start IS NOT NULL THEN substring(x, greatest(start::BIGINT, 1)) END,
    (x, start, width) AS CASE WHEN start + width IS NOT NULL
        THEN substring(x, greatest(start, 1), greatest(width + least(start - 1, 0), 0)) END;

CREATE MACRO array_lower(items, dimension) AS CASE WHEN len(items) > 0 THEN 1 END;
CREATE MACRO array_upper(items, dimension) AS nullif(len(items), 0)::INT;
CREATE MACRO array_length(items) AS nullif(len(items), 0)::INT, (items, dimension) AS nullif(len(items), 0)::INT;
CREATE MACRO cardinality(items) AS len(items)::INT;
CREATE MACRO width_bucket(x, low, high, count) AS
    CASE WHEN x IS NOT NULL THEN least(greatest(floor((x - low) * count / (high - low)) + 1, 0), count + 1)::INT END;
CREATE MACRO pg_sleep(seconds) AS sleep_ms((seconds * 1000)::BIGINT)::TEXT;
CREATE MACRO quote_ident(x) AS
    CASE WHEN regexp_full_match(x, '[a-z_][a-z0-9_]*') THEN x ELSE '"' || replace(x, '"', '""') || '"' END;
CREATE MACRO quote_literal(x) AS '''' || replace(x::TEXT, '''', '''''') || '''';

-- The catalog's. naming.py adds the argument `search_path`.
CREATE MACRO object_name(id) AS (SELECT fact_name FROM memory.postgres.facts WHERE fact_oid = id::BIGINT);
CREATE MACRO object_id(kind, x) AS (
    SELECT min(fact_oid) FROM memory.postgres.fact_names
    WHERE fact_kind = kind AND fact_name = regexp_replace(replace(lower(x), '"', ''), '^(public|pg_catalog)\.', '')
);
CREATE MACRO to_regclass(x) AS memory.postgres.object_id('regclass', x);
CREATE MACRO to_regtype(x) AS memory.postgres.object_id('regtype', x);
CREATE MACRO format_type(id, modifier) AS replace(
    memory.postgres.object_name(id), 'numeric',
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
