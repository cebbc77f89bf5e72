-- A typed literal, spelt as udfs/sqlgen/literals.py spells it.
CREATE OR REPLACE TEMP MACRO __oddduck_literal(text, value_type) AS CASE
    WHEN regexp_full_match(value_type, 'U?(TINY|SMALL|BIG)INT|U?INTEGER|BOOLEAN') THEN text
    WHEN value_type = 'TIMESTAMP WITH TIME ZONE'
        THEN format('''{}+00''::TIMESTAMPTZ', make_timestamp(epoch_us(text::TIMESTAMPTZ))::VARCHAR)
    ELSE format('''{}''::{}', text, replace(value_type, 'TIME WITH TIME ZONE', 'TIMETZ'))
END;
