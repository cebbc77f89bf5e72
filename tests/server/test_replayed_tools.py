"""Queries shaped like those of tools that cannot run here. Each gives what a real PostgreSQL gives."""

import psycopg
import pytest
from comparing import answer, same_rows

ON_SEARCH_PATH = """quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(entries[place]) = '"$user"' THEN user ELSE trim(entries[place]) END
    FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
            array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS place,
        string_to_array(current_setting('search_path'), ',') entries)"""
STOCK = "'stock'::regclass::oid"
SOME_TYPES = "('int4', '_int4', 'numeric', '_text', 'timestamptz', 'uuid', 'bool', 'bytea', 'json', 'interval')"

NPGSQL = [
    # Version 4, which Power BI ships, and later ones tell an array by the function that receives it.
    f"""/*** types ***/ SELECT space.nspname, t.typname, t.oid, t.typrelid, t.typbasetype,
        CASE WHEN receiver.proname = 'array_recv' THEN 'a' ELSE t.typtype END AS type,
        CASE WHEN receiver.proname = 'array_recv' THEN t.typelem
            WHEN t.typtype = 'r' THEN rngsubtype ELSE 0 END AS element,
        CASE WHEN receiver.proname IN ('array_recv', 'oidvectorrecv') THEN 3
            WHEN t.typtype = 'd' THEN 1 ELSE 0 END AS ord
    FROM pg_type AS t JOIN pg_namespace AS space ON (space.oid = t.typnamespace)
    JOIN pg_proc AS receiver ON receiver.oid = t.typreceive
    LEFT OUTER JOIN pg_class AS c ON (c.oid = t.typrelid) LEFT OUTER JOIN pg_type AS e ON (e.oid = t.typelem)
    LEFT OUTER JOIN pg_range ON (pg_range.rngtypid = t.oid)
    WHERE t.typname IN {SOME_TYPES} AND (t.typtype IN ('b', 'r', 'e', 'd') OR c.relkind = 'c') ORDER BY ord, t.oid""",
    f"""SELECT t.oid, typname, kind, typnotnull, inner_type FROM (
        SELECT t.oid, typname, typnotnull, CASE WHEN p.proname = 'array_recv' THEN 'a' ELSE t.typtype END AS kind,
            CASE WHEN p.proname = 'array_recv' THEN t.typelem
                WHEN t.typtype = 'm' THEN (SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid) END AS inner_type
        FROM pg_type AS t LEFT JOIN pg_proc AS p ON p.oid = t.typreceive) AS t
    WHERE typname IN {SOME_TYPES} ORDER BY CASE WHEN kind IN ('b', 'e') THEN 0 WHEN kind = 'a' THEN 5 END, 1""",
    f"SELECT typreceive, typsend::text, typinput, typoutput FROM pg_type WHERE typname IN {SOME_TYPES} ORDER BY oid",
    """SELECT t.oid, a.attname, a.atttypid FROM pg_type AS t JOIN pg_class AS c ON (c.oid = t.typrelid)
    JOIN pg_attribute AS a ON (a.attrelid = t.typrelid)
    WHERE t.typtype = 'c' AND c.relkind = 'c' AND attnum > 0 AND NOT attisdropped ORDER BY t.oid, a.attnum""",
    "SELECT pg_type.oid, enumlabel FROM pg_enum JOIN pg_type ON pg_type.oid = enumtypid ORDER BY oid, enumsortorder",
    # GetSchema
    """SELECT table_catalog, table_name, check_option, length(is_updatable) > 1 FROM information_schema.views
    WHERE table_schema = 'public'""",
    """SELECT column_name, udt_name, character_set_catalog, character_set_schema, character_set_name, collation_catalog
    FROM information_schema.columns WHERE table_name = 'stock' ORDER BY ordinal_position""",
]
POWER_BI = [
    "select character_set_name from INFORMATION_SCHEMA.character_sets",
    """select TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE from INFORMATION_SCHEMA.tables
    where TABLE_SCHEMA not in ('information_schema', 'pg_catalog') order by TABLE_SCHEMA, TABLE_NAME""",
    """select COLUMN_NAME, ORDINAL_POSITION, IS_NULLABLE,
        case when (data_type like '%unsigned%') then DATA_TYPE || ' unsigned' else DATA_TYPE end as DATA_TYPE
    from INFORMATION_SCHEMA.columns where TABLE_NAME in ('facts', 'stock') order by TABLE_NAME, ORDINAL_POSITION""",
    """select parent.COLUMN_NAME, child.TABLE_NAME, child.COLUMN_NAME, child.ORDINAL_POSITION as ORDINAL,
        link.CONSTRAINT_SCHEMA || '_' || link.CONSTRAINT_NAME as FK_NAME
    from (select distinct constraint_schema, unique_constraint_schema, constraint_name, unique_constraint_name
        from INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS) link
    inner join INFORMATION_SCHEMA.KEY_COLUMN_USAGE child on link.CONSTRAINT_NAME = child.CONSTRAINT_NAME
    inner join INFORMATION_SCHEMA.KEY_COLUMN_USAGE parent on link.UNIQUE_CONSTRAINT_NAME = parent.CONSTRAINT_NAME
    where parent.TABLE_NAME = 'shops' and parent.ORDINAL_POSITION = child.ORDINAL_POSITION order by FK_NAME""",
    """select c.CONSTRAINT_NAME, k.COLUMN_NAME, k.ORDINAL_POSITION, c.CONSTRAINT_TYPE
    from INFORMATION_SCHEMA.table_constraints c inner join INFORMATION_SCHEMA.key_column_usage k
        on c.CONSTRAINT_NAME = k.CONSTRAINT_NAME and c.TABLE_SCHEMA = k.TABLE_SCHEMA and c.TABLE_NAME = k.TABLE_NAME
    where c.TABLE_SCHEMA = 'public' and c.CONSTRAINT_TYPE in ('PRIMARY KEY', 'UNIQUE') order by 1, 3""",
    """select "_"."item", "_"."a0" from (
        select "rows"."item" as "item", sum(cast("rows"."cost" as decimal)) as "a0"
        from (select "$Table"."item", "$Table"."cost" from "public"."stock" "$Table") "rows" group by "item") "_"
    where not "_"."a0" is null order by "_"."item" limit 1000001""",
]
METABASE = [
    """with granted as (
        select NULL as role, t.schemaname as schema, t.name as table,
            pg_catalog.has_any_column_privilege(
                current_user, '"' || t.schemaname || '"."' || replace(t.name, '"', '""') || '"', 'select') as select
        from (select schemaname, tablename as name from pg_catalog.pg_tables
            union select schemaname, viewname from pg_catalog.pg_views
            union select schemaname, matviewname from pg_catalog.pg_matviews) t
        where t.schemaname !~ '^pg_' and t.schemaname <> 'information_schema'
            and pg_catalog.has_schema_privilege(current_user, t.schemaname, 'usage'))
    select g.*, g.select, 1 as update, 2 as insert, 3 as delete from granted g order by 2, 3""",
    """SELECT "n"."nspname" AS "schema", "c"."relname" AS "name", "d"."description",
        CASE "c"."relkind" WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' ELSE NULL END AS "type",
        NULLIF("s"."n_live_tup", 0) < 0 IS TRUE
    FROM "pg_catalog"."pg_class" AS "c" INNER JOIN "pg_catalog"."pg_namespace" AS "n" ON "c"."relnamespace" = "n"."oid"
    LEFT JOIN "pg_catalog"."pg_description" AS "d"
        ON ("c"."oid" = "d"."objoid") AND ("d"."objsubid" = 0) AND ("d"."classoid" = 'pg_class'::regclass)
    LEFT JOIN "pg_stat_user_tables" AS "s" ON "c"."relname" = "s"."relname"
    WHERE "n"."nspname" IN ('public', 'archive') AND c.relkind in ('r', 'p', 'v', 'f', 'm')
    ORDER BY "type", "name" ASC""",
    """SELECT "c"."column_name" AS "name", FORMAT('%s', "c"."udt_name") AS "database-type",
        "c"."ordinal_position" - 1 AS "position", "c"."table_name" AS "table-name",
        COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST("c"."table_schema" AS TEXT), CAST("c"."table_name" AS TEXT))
            AS REGCLASS) AS OID), "c"."ordinal_position") AS "field-comment",
        ("column_default" IS NULL) AND ("is_nullable" = 'NO') AND NOT ("is_identity" <> 'NO') AS "required"
    FROM "information_schema"."columns" AS "c" WHERE c.table_schema !~ '^information_schema|catalog_history|pg_'
    UNION ALL
    SELECT "a"."attname", FORMAT('"%s"."%s"', 'x', "a"."attname"), "a"."attnum" - 1, "m"."relname", NULL, FALSE
    FROM "pg_catalog"."pg_class" AS "m" INNER JOIN "pg_catalog"."pg_attribute" AS "a" ON "a"."attrelid" = "m"."oid"
    WHERE "m"."relkind" = 'm' ORDER BY "table-name" ASC, "position" ASC""",
    """SELECT child.attname, parent.attname FROM "pg_constraint" AS "c"
    JOIN pg_attribute child ON c.conrelid = child.attrelid JOIN pg_attribute parent ON c.confrelid = parent.attrelid
    WHERE c.contype = 'f'::char AND child.attnum = ANY(c.conkey) AND parent.attnum = ANY(c.confkey)""",
    f"""SELECT TRIM(BOTH '"' FROM PG_CATALOG.PG_GET_INDEXDEF("keys"."id", "keys"."pos", FALSE)) AS "field-name" FROM (
        SELECT indexrelid AS id, (INFORMATION_SCHEMA._PG_EXPANDARRAY("i"."indkey"))."n" AS "pos" FROM pg_index AS i
        WHERE PG_CATALOG.PG_GET_EXPR(indpred, indrelid) IS NULL AND indrelid = {STOCK}) AS "keys" WHERE "pos" = 1""",
    """SELECT ("public"."facts"."doc"#>> (array['a', 'b']::text[]))::text AS "doc → a → b",
        (doc#>> array['k']::text[])::text, CAST(extract(dow from day) AS integer) + 1,
        CAST((DATE_TRUNC('week', CAST((stamp + INTERVAL '1 day') AS timestamp)) + INTERVAL '-1 day') AS date),
        CAST(qty AS DOUBLE PRECISION) / NULLIF(CAST(small AS DOUBLE PRECISION), 0.0), FLOOR((price / 2.5)) * 2.5,
        MAKE_TIME(extract(hour from clock)::integer, 0, 0.0), SUBSTRING(note, 1, 1234)
    FROM "public"."facts" ORDER BY id""",
    'SELECT TRUE AS "_" FROM "public"."stock" WHERE 1 <> 1 LIMIT 0',
]
GRAFANA = [
    "SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'",
    "SELECT current_setting('server_version_num')::int/100 >= 1500 as version",
    f"""SELECT CASE WHEN {ON_SEARCH_PATH} THEN quote_ident(table_name)
        ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
    FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog')
    ORDER BY CASE WHEN {ON_SEARCH_PATH} THEN 0 ELSE 1 END, 1""",
    *(
        f"""SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
        WHERE CASE WHEN array_length(parse_ident('{name}'), 1) = 2
            THEN quote_ident(table_schema) = (parse_ident('{name}'))[1] AND table_name = (parse_ident('{name}'))[2]
            ELSE quote_ident(table_name) = '{name}' AND {ON_SEARCH_PATH} END ORDER BY ordinal_position"""
        for name in ("stock", 'archive."Old Stock"')
    ),
    """SELECT floor(extract(epoch from instant)/300)*300 AS "time", label AS metric, avg(qty) FROM facts
    WHERE instant BETWEEN '2024-01-01T00:00:00Z' AND '2024-12-31T23:59:59.999Z' GROUP BY 1, 2 ORDER BY 1, 2""",
]
DBEAVER = [
    "SELECT current_schema(),session_user",
    "SELECT reset_val LIKE '%public' FROM pg_settings WHERE name = 'search_path'",
    "SELECT setting FROM pg_catalog.pg_settings WHERE name = 'standard_conforming_strings'",
    "SELECT count(*) > 50 FROM pg_catalog.pg_get_keywords() WHERE word <> ALL ('{a,abs,all}'::text[])",
    """SELECT n.nspname FROM pg_catalog.pg_namespace n LEFT OUTER JOIN pg_catalog.pg_description d
        ON d.objoid=n.oid AND d.objsubid=0 AND d.classoid='pg_namespace'::regclass
    WHERE nspname !~ '^pg_t' ORDER BY nspname""",
    f"""SELECT t.typname, t.typcategory, format_type(nullif(t.typbasetype, 0), t.typtypmod) FROM pg_catalog.pg_type t
    LEFT OUTER JOIN pg_catalog.pg_type e ON e.oid=t.typelem
    WHERE t.typname IN {SOME_TYPES} AND (e.typcategory IS NULL OR e.typcategory <> 'C') ORDER BY t.oid""",
    """SELECT c.relname, c.relkind, pg_catalog.pg_get_expr(c.relpartbound, c.oid), pg_catalog.pg_get_partkeydef(c.oid)
    FROM pg_catalog.pg_class c WHERE c.relnamespace=2200 AND c.relkind not in ('i','I','c') ORDER BY 1""",
    f"""SELECT a.attname, a.atttypid, a.atttypmod, a.attnotnull,
        pg_catalog.pg_get_expr(ad.adbin, ad.adrelid, true), dep.objid
    FROM pg_catalog.pg_attribute a
    LEFT OUTER JOIN pg_catalog.pg_attrdef ad ON (a.attrelid=ad.adrelid AND a.attnum = ad.adnum)
    LEFT OUTER JOIN pg_depend dep on dep.refobjid = a.attrelid AND dep.deptype = 'i' and dep.refobjsubid = a.attnum
    WHERE NOT a.attisdropped AND a.attnum > 0 AND a.attrelid={STOCK} ORDER BY a.attnum""",
    f"""SELECT conname, conkey, confkey, conrelid::regclass, confrelid::regclass, pg_get_constraintdef(c.oid),
        case when c.contype='c' then "substring"(pg_get_constraintdef(c.oid), 7) else null end source
    FROM pg_catalog.pg_constraint c WHERE c.conrelid={STOCK} ORDER BY 1""",
    f"""SELECT i.indkey as keys, i.indkey[0], i.indkey[2], array_lower(indkey, 1), i.indoption, indkey::text,
        pg_catalog.pg_stat_get_numscans(i.indexrelid) >= 0 FROM pg_catalog.pg_index i WHERE i.indrelid={STOCK}""",
    """SELECT r.rolname, d.description FROM pg_catalog.pg_roles r
    left join pg_catalog.pg_shdescription d on r.oid = d.objoid WHERE rolname = user""",
    "SELECT spcname, pg_tablespace_location(t.oid) FROM pg_catalog.pg_tablespace t WHERE oid = 1663",
    """SELECT p.proname, pg_catalog.pg_get_expr(p.proargdefaults, 0)
    FROM pg_catalog.pg_proc p LEFT OUTER JOIN pg_catalog.pg_description d
        ON d.objoid=p.oid AND d.classoid='pg_proc'::regclass WHERE p.proname = 'int4in'""",
    "select policyname from pg_catalog.pg_policies where schemaname='public'",
]
POOLS = [
    "SELECT pg_advisory_unlock_all()",
    "UNLISTEN *",
    "SET ROLE NONE",
    "RESET ROLE",
    "SET SESSION AUTHORIZATION DEFAULT",
    "RESET SESSION AUTHORIZATION",
    "DISCARD TEMP",
    "DISCARD SEQUENCES",
    "DISCARD PLANS",
    "CLOSE ALL",
    "RESET ALL",
    'SHOW "lc_collate"',
    "SET \"TimeZone\" = 'UTC'",
    'RESET "TimeZone"',
    "DEALLOCATE ALL",
    "DISCARD ALL",
    "SET NAMES 'UTF8'",
    "/* ping */ SELECT 1",
    "SELECT pg_catalog.set_config('search_path', 'public', false)",
]


@pytest.fixture(scope="module")
def clients(twins):
    with psycopg.connect(twins[0], autocommit=True) as ours, psycopg.connect(twins[1], autocommit=True) as theirs:
        yield ours, theirs


@pytest.mark.parametrize(
    "sql", NPGSQL + POWER_BI + METABASE + GRAFANA + DBEAVER, ids=lambda sql: " ".join(sql.split())[:50]
)
def test_as_postgres_answers(clients, sql):
    ours, theirs = (answer(client, sql) for client in clients)
    assert not isinstance(theirs, Exception), theirs
    assert not isinstance(ours, Exception), ours
    assert ours.names == theirs.names
    assert same_rows(ours, theirs), (ours.rows, theirs.rows)
    assert len(clients[0].execute(sql, binary=True).fetchall()) == len(ours.rows)  # as Npgsql asks for all


@pytest.mark.parametrize("sql", POOLS)
def test_a_pool_resets_its_connection(clients, sql):
    ours, theirs = (client.execute(sql).statusmessage for client in clients)
    assert ours == theirs
