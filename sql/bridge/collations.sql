-- For each column, what `__oddduck_portable` makes of the text 'Á'. That tells its collation, which DESCRIBE omits.
-- The overloads come in last, for the reason given in portable.sql.
CREATE OR REPLACE TEMP MACRO __oddduck_collation_of(probe) AS probe;
CREATE OR REPLACE TEMP MACRO __oddduck_collation(x) AS __oddduck_collation_of(x);
CREATE OR REPLACE TEMP MACRO __oddduck_collation_of(probe) AS 'Á',
    (probe VARIANT) AS 'Á',
    (probe VARCHAR) AS __oddduck_portable_as(probe, 'Á', false);

CREATE OR REPLACE TEMP MACRO __oddduck_collations(source) AS TABLE
SELECT list_value(UNPACK(__oddduck_collation(COLUMNS(__oddduck_none.*)))) AS __oddduck_collations
FROM range(1) LEFT JOIN (FROM query_table(source) LIMIT 0) AS __oddduck_none ON true;
