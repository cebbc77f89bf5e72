-- An expression whose type names a column's collation, which DESCRIBE omits. BOOLEAN stands for none.
CREATE OR REPLACE TEMP MACRO __oddduck_collation(probe) AS true,
    (probe VARIANT) AS true,
    (probe VARCHAR) AS struct_extract(
        {b: true, bc: NULL::ENUM('nocase'), ba: NULL::ENUM('noaccent'), bca: NULL::ENUM('nocase.noaccent')},
        'b' || if(cast_to_type('A', probe) = 'a', 'c', '') || if(cast_to_type('a', probe) = 'á', 'a', '')
    );

-- Those types for all columns of a table, given one of its rows; NULL if no column is text. Nothing is read.
-- DuckDB binds only the overload that it picks, so a table of numbers is spared an expression for each column.
-- It cannot create a macro over overloads before it knows the types, so they come in last.
CREATE OR REPLACE TEMP MACRO __oddduck_collations_if(has_text, source) AS NULL;
CREATE OR REPLACE TEMP MACRO __oddduck_collations(source, source_row) AS __oddduck_collations_if(
    struct_extract({'true': true, 'false': 0}, contains(typeof(source_row), 'VARCHAR')::VARCHAR), source
);
CREATE OR REPLACE TEMP MACRO __oddduck_collations_if(has_text INTEGER, source) AS NULL::VARCHAR[],
    (has_text BOOLEAN, source) AS (
        WITH __oddduck_collated AS (SELECT __oddduck_collation(COLUMNS(*)) FROM query_table(source))
        SELECT list(column_type) FROM (DESCRIBE FROM __oddduck_collated)
    );
