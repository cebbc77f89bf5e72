-- A typed literal, spelt as udfs/sqlgen/literals.py spells it.
CREATE OR REPLACE TEMP MACRO __oddduck_literal(text, value_type) AS CASE
    WHEN regexp_full_match(value_type, 'U?(TINY|SMALL|BIG)INT|U?INTEGER|BOOLEAN') THEN text
    ELSE format('''{}''::{}', text, replace(value_type, ' WITH TIME ZONE', 'TZ'))
END;
