-- Postgres's catalog tables, made from the lists that catalog.py loads. They have the columns that
-- drivers and BI tools ask for. information_schema.x is named information_schema_x here.

CREATE TABLE pg_namespace AS
SELECT *, 10 AS nspowner, NULL::TEXT[] AS nspacl
FROM (
    VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema')
    UNION ALL
    SELECT (16000 + row_number() OVER (ORDER BY served_schema))::INT, served_schema
    FROM (SELECT DISTINCT served_schema FROM relation_list WHERE served_schema != 'public')
) AS namespaces(oid, nspname);

CREATE TABLE type_list AS
SELECT oid, name, sql_name, length, category, if(name = 'int2vector', 21, 0) AS element, array_oid,
    name || if(name IN ('date', 'time', 'timestamp', 'timestamptz', 'interval', 'numeric', 'uuid', 'json', 'jsonb'), '_', '')
        AS prefix
FROM scalar_list
UNION ALL
SELECT array_oid, '_' || name, sql_name || '[]', -1, 'A', oid, 0, 'array_' FROM scalar_list;

-- Drivers tell a type's binary form by the name of the function that receives it.
CREATE TABLE type_functions AS
SELECT (3000000 + row_number() OVER (ORDER BY prefix, verb))::INT AS oid, prefix, verb
FROM (SELECT DISTINCT prefix FROM type_list), (VALUES ('in'), ('out'), ('recv'), ('send')) AS verbs(verb);

CREATE TABLE pg_type AS
SELECT
    oid, name AS typname, 11 AS typnamespace, 10 AS typowner, length::SMALLINT AS typlen, length > 0 AS typbyval,
    'b' AS typtype, category AS typcategory, false AS typispreferred, true AS typisdefined, ',' AS typdelim,
    0 AS typrelid, element AS typelem, array_oid AS typarray, functions[1] AS typinput, functions[2] AS typoutput,
    functions[3] AS typreceive, functions[4] AS typsend, false AS typnotnull, 0 AS typbasetype, -1 AS typtypmod,
    0 AS typndims, 0 AS typcollation, NULL::TEXT AS typdefault, 'p' AS typstorage, 'i' AS typalign, NULL::TEXT[] AS typacl
FROM type_list
JOIN (SELECT prefix, list(oid ORDER BY verb) AS functions FROM type_functions GROUP BY prefix) USING (prefix)
ORDER BY oid;

CREATE TABLE relations AS
SELECT r.*, n.oid AS namespace, stored.* EXCLUDE (schema_name, stored_name)
FROM relation_list r
JOIN pg_namespace n ON nspname = served_schema
JOIN (
    SELECT schema_name, table_name AS stored_name, comment, estimated_size, NULL AS definition
    FROM duckdb_tables() WHERE database_name = getvariable('file')
    UNION ALL
    SELECT schema_name, view_name, comment, -1, regexp_replace(sql, '(?s)^CREATE ("[^"]*"|[^"])*? AS ', '')
    FROM duckdb_views() WHERE database_name = getvariable('file')
) stored ON schema_name = stored_schema AND stored_name = name;

CREATE TABLE keys AS
SELECT
    (1000000 + row_number() OVER (ORDER BY r.oid, constraint_index))::INT AS oid, r.oid AS relation, r.namespace,
    r.served_schema, r.name AS table_name, constraint_name AS name, constraint_type AS kind,
    lower(constraint_type[1]) AS letter, constraint_column_names AS column_names,
    list_transform(constraint_column_indexes, lambda i: i + 1)::SMALLINT[] AS numbers,
    coalesce(target.oid, 0) AS target,
    list_transform(referenced_column_names, lambda wanted: list_position(target_columns, lower(wanted)))::SMALLINT[]
        AS target_numbers,
    regexp_replace(constraint_text, '^(PRIMARY KEY|UNIQUE)\(', '\1 (') AS definition
FROM duckdb_constraints() c
JOIN relations r ON c.schema_name = r.stored_schema AND c.table_name = r.name
LEFT JOIN relations target ON target.stored_schema = r.stored_schema AND lower(target.name) = lower(referenced_table)
LEFT JOIN (
    SELECT relation AS target_oid, list(lower(name) ORDER BY number) AS target_columns FROM column_list GROUP BY ALL
) ON target_oid = target.oid
WHERE database_name = getvariable('file') AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY');

-- The index behind a primary or unique key has the key's own number.
CREATE TABLE pg_constraint AS
SELECT
    oid, name AS conname, namespace AS connamespace, letter AS contype, false AS condeferrable, false AS condeferred,
    true AS convalidated, relation AS conrelid, 0 AS contypid, 0 AS conparentid, target AS confrelid,
    if(letter != 'f', oid, (SELECT min(k.oid) FROM keys k WHERE k.relation = keys.target AND k.numbers = keys.target_numbers))
        AS conindid,
    'a' AS confupdtype, 'a' AS confdeltype, 's' AS confmatchtype, true AS conislocal, false AS connoinherit,
    numbers AS conkey, nullif(target_numbers, []) AS confkey, NULL::TEXT AS conbin
FROM keys;

CREATE TABLE pg_index AS
SELECT
    oid AS indexrelid, relation AS indrelid, len(numbers)::SMALLINT AS indnatts, indnatts AS indnkeyatts,
    true AS indisunique, false AS indnullsnotdistinct, letter = 'p' AS indisprimary, false AS indisexclusion,
    true AS indimmediate, false AS indisclustered, true AS indisvalid, true AS indisready, false AS indisreplident,
    numbers AS indkey, list_transform(numbers, lambda n: 0::SMALLINT) AS indoption,
    list_transform(numbers, lambda n: 0) AS indclass, indclass AS indcollation, NULL::TEXT AS indexprs, NULL::TEXT AS indpred
FROM keys WHERE letter != 'f';

CREATE TABLE pg_class AS
SELECT
    *, 10 AS relowner, 0 AS reltype, 0 AS reloftype, 0 AS reltablespace, 0 AS relpages, 0 AS reltoastrelid,
    CASE relkind WHEN 'r' THEN 2 WHEN 'i' THEN 403 ELSE 0 END AS relam,
    oid IN (SELECT indrelid FROM pg_index) AS relhasindex, false AS relisshared, 'p' AS relpersistence,
    (SELECT count(*) FROM column_list WHERE relation = oid)::SMALLINT AS relnatts, 0::SMALLINT AS relchecks,
    false AS relhasrules, oid IN (SELECT unnest([relation, target]) FROM keys WHERE letter = 'f') AS relhastriggers,
    false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated,
    'd' AS relreplident, false AS relispartition, NULL::TEXT[] AS relacl, NULL::TEXT[] AS reloptions,
    NULL::TEXT AS relpartbound
FROM (
    SELECT oid, name, namespace, if(is_view, 'v', 'r'), estimated_size::FLOAT FROM relations
    UNION ALL
    SELECT oid, name, namespace, 'i', 0 FROM keys WHERE letter != 'f'
) AS classes(oid, relname, relnamespace, relkind, reltuples);

CREATE TABLE pg_attribute AS
SELECT
    relation AS attrelid, c.name AS attname, type AS atttypid, length::SMALLINT AS attlen, number::SMALLINT AS attnum,
    (element != 0)::INT AS attndims, modifier AS atttypmod, required AS attnotnull, false AS atthasdef,
    '' AS attidentity, '' AS attgenerated, false AS attisdropped, true AS attislocal, 0 AS attinhcount,
    0 AS attcollation, 'p' AS attstorage, '' AS attcompression, -1 AS attstattarget, NULL::TEXT[] AS attacl,
    NULL::TEXT[] AS attoptions, NULL::TEXT[] AS attfdwoptions
FROM (
    FROM column_list
    UNION ALL  -- an index has columns too
    SELECT k.oid, list_position(numbers, number), c.name, type, modifier, false
    FROM keys k JOIN column_list c ON c.relation = k.relation AND list_contains(numbers, number) WHERE letter != 'f'
) c JOIN type_list t ON t.oid = type
ORDER BY attrelid, attnum;

CREATE TABLE pg_proc AS
SELECT
    *, 10 AS proowner, 'f' AS prokind, pronamespace = 2200 AS proretset, 2249 AS prorettype, 14 AS prolang,
    NULL::INT[] AS proargtypes, NULL::INT[] AS proallargtypes, NULL::TEXT[] AS proargmodes, NULL::TEXT AS proargdefaults
FROM (
    SELECT (2000000 + row_number() OVER (ORDER BY name))::INT, name, 2200, string_split(arguments, ', ') FROM function_list
    UNION ALL
    SELECT oid, prefix || verb, 11, NULL FROM type_functions
) AS functions(oid, proname, pronamespace, proargnames);

CREATE TABLE pg_description AS
SELECT oid AS objoid, 1259 AS classoid, 0 AS objsubid, comment AS description FROM relations WHERE comment IS NOT NULL
UNION ALL
SELECT r.oid, 1259, column_index, c.comment
FROM duckdb_columns() c JOIN relations r ON c.schema_name = r.stored_schema AND c.table_name = r.name
WHERE database_name = getvariable('file') AND c.comment IS NOT NULL;

-- The names that regclass, regtype, regproc and regnamespace know. Of an object's names, the first is shown.
CREATE TABLE object_names(kind, schema, name, id) AS
SELECT 'regclass', nspname, relname, pg_class.oid FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
UNION ALL SELECT 'regclass', 'pg_catalog', * FROM (VALUES
    ('pg_tablespace', 1213), ('pg_type', 1247), ('pg_attribute', 1249), ('pg_proc', 1255), ('pg_class', 1259),
    ('pg_authid', 1260), ('pg_database', 1262), ('pg_constraint', 2606), ('pg_namespace', 2615), ('pg_rewrite', 2618),
    ('pg_trigger', 2620), ('pg_extension', 3079))
UNION ALL SELECT 'regtype', 'pg_catalog', unnest([sql_name, name]), oid FROM type_list
UNION ALL VALUES ('regtype', 'pg_catalog', 'int', 23), ('regtype', 'pg_catalog', 'unknown', 705)
UNION ALL SELECT 'regproc', 'pg_catalog', proname, oid FROM pg_proc
UNION ALL SELECT 'regnamespace', 'pg_catalog', nspname, oid FROM pg_namespace;

-- The facts that the functions look up.
-- The odd column names keep a macro's arguments from being captured by its subquery.
CREATE TABLE facts AS
SELECT oid AS fact_oid, served_schema AS fact_schema, definition AS fact_definition,
    NULL::TEXT[] AS fact_columns
FROM relations
UNION ALL SELECT oid, served_schema, definition, column_names FROM keys
UNION ALL SELECT oid, 'pg_catalog', NULL, proargnames FROM pg_proc;
CREATE TABLE fact_comments(fact_oid, fact_class, fact_column, fact_comment) AS FROM pg_description;

CREATE TABLE pg_am(oid, amname, amtype) AS VALUES (2, 'heap', 't'), (403, 'btree', 'i');
CREATE TABLE pg_tablespace(oid, spcname) AS VALUES (1663, 'pg_default');
CREATE TABLE pg_user(usename, usesysid, usecreatedb, usesuper) AS VALUES ('oddduck', 10, false, false);
CREATE TABLE pg_roles AS
SELECT 10 AS oid, 'oddduck' AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole,
    false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, false AS rolbypassrls, -1 AS rolconnlimit,
    NULL::TIMESTAMPTZ AS rolvaliduntil;
CREATE TABLE pg_database AS
SELECT 5 AS oid, 'oddduck' AS datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider, false AS datistemplate,
    true AS datallowconn, -1 AS datconnlimit, 1663 AS dattablespace, 'C' AS datcollate, 'C' AS datctype,
    NULL::TEXT AS daticulocale, NULL::TEXT AS daticurules, NULL::TEXT[] AS datacl;
CREATE TABLE pg_settings(name TEXT);  -- naming.py puts each connection's own in its place
CREATE TABLE pg_timezone_names AS SELECT name, abbrev, utc_offset, is_dst FROM system.main.pg_timezone_names();
CREATE TABLE pg_keywords AS SELECT keyword_name AS word, upper(keyword_category[1]) AS catcode FROM duckdb_keywords();

CREATE TABLE pg_tables AS
SELECT served_schema AS schemaname, name AS tablename, 'oddduck' AS tableowner FROM relations WHERE NOT is_view;
CREATE TABLE pg_views AS
SELECT served_schema AS schemaname, name AS viewname, 'oddduck' AS viewowner, definition FROM relations WHERE is_view;
CREATE TABLE pg_stat_user_tables AS
SELECT oid AS relid, served_schema AS schemaname, name AS relname, estimated_size AS n_live_tup FROM relations WHERE NOT is_view;

-- What a DuckDB file never has.
CREATE TABLE pg_attrdef(oid INT, adrelid INT, adnum SMALLINT, adbin TEXT);
CREATE TABLE pg_auth_members(roleid INT, member INT);
CREATE TABLE pg_collation(oid INT, collname TEXT, collnamespace INT);
CREATE TABLE pg_depend(classid INT, objid INT, objsubid INT, refclassid INT, refobjid INT, refobjsubid INT, deptype TEXT);
CREATE TABLE pg_enum(oid INT, enumtypid INT, enumsortorder FLOAT, enumlabel TEXT);
CREATE TABLE pg_extension(oid INT, extname TEXT, extnamespace INT, extversion TEXT);
CREATE TABLE pg_inherits(inhrelid INT, inhparent INT, inhseqno INT, inhdetachpending BOOLEAN);
CREATE TABLE pg_matviews(schemaname TEXT, matviewname TEXT, matviewowner TEXT, definition TEXT);
CREATE TABLE pg_opclass(oid INT, opcname TEXT, opcdefault BOOLEAN);
CREATE TABLE pg_policy(oid INT, polname TEXT, polrelid INT, polcmd TEXT, polpermissive BOOLEAN, polroles INT[], polqual TEXT, polwithcheck TEXT);
CREATE TABLE pg_publication(oid INT, pubname TEXT, puballtables BOOLEAN);
CREATE TABLE pg_publication_namespace(oid INT, pnpubid INT, pnnspid INT);
CREATE TABLE pg_publication_rel(oid INT, prpubid INT, prrelid INT, prqual TEXT, prattrs SMALLINT[]);
CREATE TABLE pg_range(rngtypid INT, rngsubtype INT, rngmultitypid INT);
CREATE TABLE pg_rewrite(oid INT, rulename TEXT, ev_class INT, ev_enabled TEXT);
CREATE TABLE pg_sequence(seqrelid INT, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT, seqmin BIGINT, seqcache BIGINT, seqcycle BOOLEAN);
CREATE TABLE pg_statistic_ext(oid INT, stxrelid INT, stxname TEXT, stxnamespace INT, stxstattarget INT, stxkind TEXT[]);
CREATE TABLE pg_policies(schemaname TEXT, tablename TEXT, policyname TEXT, permissive TEXT, roles TEXT[], cmd TEXT, qual TEXT, with_check TEXT);
CREATE TABLE pg_shdescription(objoid INT, classoid INT, description TEXT);
CREATE TABLE pg_stats(schemaname TEXT, tablename TEXT, attname TEXT, null_frac FLOAT, avg_width INT, n_distinct FLOAT);
CREATE TABLE pg_foreign_table(ftrelid INT, ftserver INT, ftoptions TEXT[]);
CREATE TABLE pg_partitioned_table(partrelid INT, partstrat TEXT);
CREATE TABLE pg_trigger(oid INT, tgrelid INT, tgparentid INT, tgname TEXT, tgenabled TEXT, tgisinternal BOOLEAN, tgconstraint INT, tgfoid INT);

CREATE TABLE information_schema_schemata AS
SELECT 'oddduck' AS catalog_name, nspname AS schema_name, 'oddduck' AS schema_owner FROM pg_namespace;

CREATE TABLE information_schema_tables AS
SELECT 'oddduck' AS table_catalog, served_schema AS table_schema, name AS table_name,
    if(is_view, 'VIEW', 'BASE TABLE') AS table_type, 'NO' AS is_insertable_into
FROM relations ORDER BY oid;

CREATE TABLE information_schema_views AS
SELECT 'oddduck' AS table_catalog, schemaname AS table_schema, viewname AS table_name, definition AS view_definition,
    'NONE' AS check_option, 'NO' AS is_updatable, 'NO' AS is_insertable_into
FROM pg_views;

CREATE TABLE information_schema_columns AS
SELECT
    'oddduck' AS table_catalog, served_schema AS table_schema, r.name AS table_name, c.name AS column_name,
    number AS ordinal_position, NULL::TEXT AS column_default, if(required, 'NO', 'YES') AS is_nullable,
    if(element = 0, sql_name, 'ARRAY') AS data_type, NULL::INT AS character_maximum_length,
    NULL::INT AS character_octet_length,
    CASE t.name
        WHEN 'numeric' THEN (nullif(modifier, -1) - 4) >> 16 WHEN 'float4' THEN 24 WHEN 'float8' THEN 53
        ELSE if(category = 'N', length * 8, NULL)
    END AS numeric_precision,
    CASE WHEN t.name = 'numeric' THEN 10 WHEN category = 'N' THEN 2 END AS numeric_precision_radix,
    CASE WHEN t.name = 'numeric' THEN (nullif(modifier, -1) - 4) & 65535 WHEN t.name LIKE 'int_' THEN 0 END AS numeric_scale,
    CASE WHEN t.name = 'date' THEN 0 WHEN category IN ('D', 'T') THEN 6 END AS datetime_precision,
    NULL::TEXT AS character_set_catalog, NULL::TEXT AS character_set_schema, NULL::TEXT AS character_set_name,
    NULL::TEXT AS collation_catalog, NULL::TEXT AS collation_schema,
    NULL::TEXT AS collation_name, NULL::TEXT AS domain_name, 'oddduck' AS udt_catalog, 'pg_catalog' AS udt_schema,
    t.name AS udt_name, 'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable
FROM column_list c JOIN relations r ON r.oid = relation JOIN type_list t ON t.oid = type
ORDER BY relation, number;

CREATE TABLE information_schema_table_constraints AS
SELECT 'oddduck' AS constraint_catalog, served_schema AS constraint_schema, name AS constraint_name,
    'oddduck' AS table_catalog, served_schema AS table_schema, table_name, kind AS constraint_type,
    'NO' AS is_deferrable, 'NO' AS initially_deferred
FROM keys;

CREATE TABLE information_schema_key_column_usage AS
SELECT 'oddduck' AS constraint_catalog, served_schema AS constraint_schema, name AS constraint_name,
    'oddduck' AS table_catalog, served_schema AS table_schema, table_name, unnest(column_names) AS column_name,
    generate_subscripts(column_names, 1)::INT AS ordinal_position
FROM keys;

CREATE TABLE information_schema_referential_constraints AS
SELECT 'oddduck' AS constraint_catalog, k.served_schema AS constraint_schema, k.name AS constraint_name,
    'oddduck' AS unique_constraint_catalog, u.served_schema AS unique_constraint_schema, u.name AS unique_constraint_name,
    'NO ACTION' AS update_rule, 'NO ACTION' AS delete_rule
FROM keys k JOIN pg_constraint c USING (oid) JOIN keys u ON u.oid = conindid WHERE k.letter = 'f';

CREATE TABLE information_schema_character_sets(character_set_name) AS VALUES ('UTF8');
