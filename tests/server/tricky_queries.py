"""Queries that DuckDB alone would answer otherwise than Postgres, or not at all. One to a line."""
# ruff: noqa: E501

ANSWERED = r"""
select s.setting from pg_catalog.pg_settings s where name = 'TimeZone'
select cast(qty / 3.0 as double precision), (price / 3)::float8::text from facts order by id
select regexp_count('aaa', 'a'), regexp_substr('abc', '(b).'), current_timestamp(0) = now()::timestamptz(0)
select qty from facts order by qty desc nulls last offset 1 fetch first 1 rows with ties
select timestamptz '2024-01-01 13:00+00' at time zone 'UTC+3', timestamptz '2024-03-11' - timestamptz '2024-03-09'
select regexp_matches('a12', '\d+'), 'abc'::char(2), 'a'::char(3), round(2.5::float8)
select key, value from json_each_text('{"a":1,"b":"x"}')
select encode('abc'::bytea, 'base64'), decode('6162', 'hex'), string_agg(label, null order by id) from facts
select timestamp '2024-01-01' + interval '2 mons', interval '2 min', interval '1 hr', interval '1 yr', interval '1 day' * 2, interval '1 day' + '2 hours'
select round(sum(qty)) / 1000, avg(qty), avg(big), sum(big)/3, 1/3.0, 10000000000000001::numeric/1, 1e-10/3 from facts
select extract(hour from '2024-01-01 10:00+02'::timestamptz), extract(hour from stamp::timestamptz) from facts
select 1e15::float8, 123456789012345678::float8, 1e-5::float8, 1000000::real, 1234567::real, -0.0::float8, 100::float8, 1.5e300::float8, (1e15::float8)::text, (1234567::real)::text, 1e20::real::text
select 32767::int2 + 1, 32767::int2 * 2
select (0.1::float8 + 0.2)::numeric, 1e20::float8::numeric, 1e-20::float8::numeric, 1.23456789::real::numeric, 'NaN'::numeric, 'Infinity'::numeric
select @ -5
select |/ 16, ||/ 27
select 5 # 3, 1 << 4, 256 >> 2, ~5, 5 | 2
select round(1/3.0, 20), round(2/3.0, 17), round(100000/3.0, 14), round(1234.5, -2), trunc(-2.55, 1), round(-0.5), round(0.285::float8::numeric, 2), ceil(-0.5), floor(0.3/0.1)
select (1/3.0)::text, (avg(qty))::text, avg(price)::int, (7/2.0)::text from facts
select to_date('2024-3-5','YYYY-MM-DD'), to_date('24-03-05','YYYY-MM-DD'), to_date('2024','YYYY'), to_date('202403','YYYYMM')
select date '0001-01-01 BC', extract(year from date '0001-01-01 BC'), date '0099-01-01', timestamp 'infinity', '-infinity'::timestamptz + interval '1 day'
select extract(quarter from span), extract(decade from span), date_trunc('month', span), date_trunc('day', clock) from facts
select make_timestamp(2024,1,2,3,4,5.5), make_time(1,2,3.5), make_timestamptz(2024,1,2,3,4,5), make_timestamptz(2024,1,2,3,4,5,'UTC+3')
select interval '1 mon' = interval '30 days', interval '1 day' > '23 hours', interval '-1 mon 2 days' < interval '0', interval '1 day -1 hour' = interval '23 hours', interval '1 mon -1 day' > interval '29 days 1 hour'
select span, count(*) from (values (interval '1 day'), ('24 hours')) t(span) group by 1
select time '23:00' + interval '2 hours', time '24:00', time '10:00:00.1234567', '2024-01-01 10:00'::time
select timestamp '2024-03-10 02:30' at time zone 'America/New_York', timestamp '2024-11-03 01:30' at time zone 'America/New_York', timestamptz '2100-07-01 00:00+00', timestamptz '1900-01-01 00:00+00'
select upper('ßéı'), lower('İÉ'), initcap('o''neil mc-x éa 1st'), length('😀'), reverse('éa'), left('😀a',1), ascii('é'), chr(233), 'a' < 'B', 'é' > 'z'
select 'abc' like 'a' || '%', 'a\' like 'a\\', 'a%' like 'a#%' escape '#', 'ab' like 'a\b' escape '', 'É' ilike 'é', 'a' ~~ 'a', 'a' !~~ 'a', 'a' ~~* 'A'
select starts_with('ab','a'), strpos('a',''), translate('abc','ab',''), repeat('a',-1), lpad('abc',2), lpad('a',3,''), split_part('a,b',',',5), btrim(E'\ta '), ltrim(E'\u00a0a')
select encode('abc'::bytea,'hex')
select encode('abc'::bytea,'base64'), decode('6162','hex')
select convert_from('abc'::bytea,'UTF8')
select md5('a'), sha256('a'), length('\x0001'::bytea), 'a\001'::bytea, 'ab'::bytea || 'c'
select 'on'::bool, 'f'::bool, 1::bool, true::int, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid, 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'::uuid
select row(1,null) is null, row(null,null) is null, row(1,null) is not null, (1,null) = (1,null), (1,2) in ((1,2),(3,null)), (1,2) in (select 1, null::int)
select row_to_json(t) from (select 1 a, 'x' b) t
select '{"a":1,"b":2}'::jsonb = '{"b":2, "a":1}'::jsonb
select * from json_each('{"a":1,"b":"x"}')
select json_array_elements('[1,2]'), json_object_keys('{"a":1}')
select * from jsonb_array_elements_text('["a","b"]')
select * from generate_series('2024-01-31'::timestamp,'2024-05-01','1 mon') g(d)
select generate_series(timestamptz '2024-03-09','2024-03-12','1 day')
select * from unnest(array['a','b']), string_to_array('a,b',',') s, lower('A'), regexp_split_to_table('a b',' ') w
select id, x from facts left join lateral unnest(numbers) x on true order by 1,2
select id, x from facts cross join lateral (select qty/2 x) l order by 1
select id, unnest(numbers)/2 from facts order by 1,2
values (1,'a'),(2,'b') order by 1 desc limit 1
select null, 'a' union all select 1, 'b'
select '2024-01-01' union all select day from facts order by 1
select null union select null
with recursive t(n) as (select 1 union all select n+1 from t where n < 5) select n/2 from t
with recursive t(n, s) as (select 1, 'a' union all select n+1, s || n from t where n < 3) select * from t
with a as materialized (select qty q from facts), b as (select q/2 h from a) select sum(h) from b
select 1 "a", 2 "A"
select -qty as "Qty" from facts order by qty
select -qty as qty from facts order by qty
select -qty as qty from facts order by qty + 0
select qty::text from facts order by qty
select qty % 2 as qty, count(*) from facts group by qty order by 1,2
select qty % 2 as m, count(*) from facts group by m order by m
select round(price/2,1), count(*) from facts group by 1 order by 1
select avg(price) a from facts group by label order by a desc, avg(price)
select label, avg(price) from facts group by 1 having avg(price) > 2.5 order by 2
select count from (select count(*) from facts) t
select * from (select 1, 2, qty+1, lower(label), day::text from facts) t order by 3
select a.* , b.id from facts a join facts b using (id) order by 1
select * from (select 1 x, id from facts) a natural join (select 2 y, id from facts) b order by id
select j.x/2 from ((select 1 x) a cross join (select 2 y) b) j
select a.id/2 from (facts a join facts b on a.id = b.id + 1) left join facts c on c.day = '2024-01-31' and c.id = a.id order by 1
select id from facts order by id limit 2.6 offset '1'
select id from facts order by id limit null offset null
select id from facts order by 1 fetch first row only
select * from (select qty from facts order by qty desc nulls last fetch first 2 rows with ties) t order by 1
select count(*) c from facts group by label order by c desc fetch first 1 rows with ties
select label from facts order by label collate "C", id
select count(*) from facts group by ()
select 1 from facts having count(*) > 1
select sum(qty) over w, avg(qty) over (w rows 1 preceding) from facts window w as (order by id) order by id
select string_agg(label, null order by id), string_agg(distinct label, ',' order by label), bit_and(qty), count(distinct (label, flag)), array_agg(distinct qty order by qty), min(flag::int) from facts
select exists(select 1), (select 1), (select qty from facts where id = 1)/2, 1 in (select null::int), 5 > all(select qty from facts), 7 = any(select qty from facts)
select case when false then 1/0 else 1 end, coalesce(1, 1/0), nullif(1,1), case when id = 4 then 0 else 10/qty end from facts order by id
select id from facts where qty <> 0 and 10/qty > 1 order by 1
select pg_typeof(1), pg_typeof(1.5), pg_typeof(avg(qty)), pg_typeof('a'), pg_typeof(1)::text from facts
select 1 between symmetric 2 and 0, null is unknown, 1 isnull, 1 notnull, not 1 = 2, true is not false, 1 not in (2) = true
select isfinite(day), date_part('dow', day), day + time '10:00', day - interval '1 day', day - '2024-01-01', extract(epoch from day - stamp) from facts order by id
table facts
select 'a' similar to lower('A'), regexp_replace(note, label || '\w', '<\&>' || label), regexp_match(note, '(' || label || '.)') from facts where label <> '' order by id
select date_trunc(unit, instant), instant at time zone zone, stamp at time zone zone from facts, (values ('day', 'PST'), ('century', 'UTC+3'), ('mon', 'Europe/Oslo')) t(unit, zone) order by id, unit
select sqrt(4), sqrt(qty * qty)::int, pg_typeof(sqrt(4.0)), pg_typeof(power(2, 2.0)), pg_typeof(log(2, 8)), pg_typeof(exp(1::real)), width_bucket(price / 3, 0, 1, 3) from facts order by id
select interval '1 2:03', interval '-1-2', interval 'P1.5DT2M', interval '- 1 day, 2 hours', interval '1 day -02:00 ago', 'of'::bool, ' tr '::bool
select p, percentile_disc(p) within group (order by qty), percentile_disc(null::float8) within group (order by qty) from facts, unnest(array[0.25, 0.5]::float8[]) p group by p order by p
select row_to_json(t), to_json(t) from (select stamp, instant, span, array[stamp] "All", day from facts order by id) t
select json_agg(f order by id)::jsonb, to_jsonb(array[min(stamp)]) from (select id, stamp from facts) f
select big / 1000.0, (big / 1e6)::text, round(big / 1024.0, 3) from facts order by id
select count(*) from facts group by floor(big / 7.0) order by 1
show "standard_conforming_strings"
select min(numbers), max(instant), min(span), max(single) from facts
""".strip().splitlines()

REFUSED = r"""
select "A" from (select 1 as "a", 2 as "A") t
select interval '5' days
select row(1, 'a')
select interval '1 day 1 day'
select 'o'::bool
select date_trunc('dow', stamp) from facts
select count(*) from facts where big / 7.0 > 1286742750677284.6
select q from (select big / 7.0 as q from facts) t group by q
select f from facts f
select label from facts order by label collate "en_US"
select distinct qty from facts order by 1 fetch first 2 rows with ties
select interval '1.5' day
select interval '1 day 2 hours'::interval day
select stamp at time zone label from facts
select extract(epoch from timestamp 'infinity')
select to_char(1234.5, 'FM9,999.00')
select to_timestamp('2024-03-05 12:02', 'YYYY-MM-DD HH:MI')
select to_date('69-01-01', 'YY-MM-DD')
select '01/02/03'::date
select regexp_replace('abc', 'b*', '-', 'g')
select substring('12.5' from '\d+|\d+\.\d+')
select 'aa' ~ '(a)\1'
select array_length(array[[1, 2], [3, 4]], 2)
select '{"a": 1}'::jsonb || '{"b": 2}'
select x'ff'::int
with recursive t(n) as (select 1.0 union all select n * 1.5 from t where n < 5) select n from t
""".strip().splitlines()
