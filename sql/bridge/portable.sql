-- A struct of source values in a form that crosses Arrow unharmed. udfs/columns/arrival.py reads the text.
-- One cast of the whole struct, because DuckDB would bind an expression for each column anew.
CREATE OR REPLACE TEMP MACRO __oddduck_portable(source_values) AS
    replace_type(replace_type(replace_type(replace_type(replace_type(replace_type(replace_type(replace_type(
        source_values,
        NULL::HUGEINT, NULL::VARCHAR),
        NULL::UHUGEINT, NULL::VARCHAR),
        NULL::BIGNUM, NULL::VARCHAR),
        NULL::INTERVAL, NULL::VARCHAR),
        NULL::TIMETZ, NULL::VARCHAR),
        NULL::UUID, NULL::VARCHAR),
        NULL::BIT, NULL::VARCHAR),
        NULL::VARIANT, NULL::VARCHAR);
