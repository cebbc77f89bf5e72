-- The form in which DuckDB compares names: only ASCII letters lose their case.
CREATE OR REPLACE TEMP MACRO __oddduck_folded(name) AS
    translate(name, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz');

-- A parameter that holds a list of names, one name or NULL, as a list.
CREATE OR REPLACE TEMP MACRO __oddduck_names(names) AS
    CASE
        WHEN names IS NULL THEN []::VARCHAR[]
        WHEN typeof(names) LIKE '%]' THEN TRY_CAST(names::VARCHAR AS VARCHAR[])
        ELSE [names::VARCHAR]
    END;

CREATE OR REPLACE TEMP MACRO __oddduck_folded_names(names) AS
    list_transform(__oddduck_names(names), lambda __oddduck_each: __oddduck_folded(__oddduck_each));
