-- The rows of the stored model with this name, as one list for the `model` of __oddduck_open. The name may be NULL.
CREATE OR REPLACE TEMP MACRO __oddduck_model(model) AS TABLE
WITH __oddduck_no_model AS (SELECT true AS __oddduck_is_absent),
__oddduck_model_rows AS (
    -- A table that is no model gives only the marker, and Python then says so.
    SELECT COLUMNS('^(__oddduck_marker|__oddduck_is_absent|format_version|group_number|part|numbers|texts)$')
    FROM (SELECT true AS __oddduck_marker, * FROM query_table(coalesce(model, '__oddduck_no_model')))
)
SELECT list(__oddduck_model_rows) FROM __oddduck_model_rows;
