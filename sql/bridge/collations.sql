-- An expression whose type names a column's collation, which DESCRIBE omits.
-- The overloads come in last, for the reason given in portable.sql.
CREATE OR REPLACE TEMP MACRO __oddduck_collation_of(probe) AS probe;
CREATE OR REPLACE TEMP MACRO __oddduck_collation(x) AS __oddduck_collation_of(x);
CREATE OR REPLACE TEMP MACRO __oddduck_collation_of(probe) AS NULL::ENUM('binary'),
    (probe VARIANT) AS NULL::ENUM('binary'),
    (probe VARCHAR) AS struct_extract(
        {b: NULL::ENUM('binary'), bc: NULL::ENUM('nocase'), ba: NULL::ENUM('noaccent'), bca: NULL::ENUM('nocase.noaccent')},
        'b' || if(cast_to_type('A', probe) = 'a', 'c', '') || if(cast_to_type('a', probe) = 'á', 'a', '')
    );

-- The collations of all columns, as one list. The source is not read.
CREATE OR REPLACE TEMP MACRO __oddduck_collations(source) AS TABLE
WITH __oddduck_collated AS (SELECT __oddduck_collation(COLUMNS(*)) FROM query_table(source))
SELECT list(split_part(column_type, '''', 2)) FROM (DESCRIBE FROM __oddduck_collated);
