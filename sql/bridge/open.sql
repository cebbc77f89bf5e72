-- Starts a function in Python, on the caller's CTE __oddduck_source, whose first column numbers the rows.
-- One row: the call's token.
CREATE OR REPLACE TEMP MACRO __oddduck_open(function_name, options, model := NULL, rereads := false) AS TABLE
SELECT coalesce(
    __oddduck_open_call({
        function: __oddduck_planned['function'],
        options: options,
        names: __oddduck_column_names,
        types: __oddduck_column_types,
        collations: __oddduck_collations('__oddduck_source', (SELECT __oddduck_source FROM __oddduck_source)),
        rereads: __oddduck_planned['rereads'],
        threads: current_setting('threads'),
        memory_limit: parse_formatted_bytes(current_setting('memory_limit')),
        temp_directory: current_setting('temp_directory'),
        origin: {
            registration: __oddduck_registration(),
            connection: current_connection_id(),
            query: current_query_id(),
            on_main_thread: __oddduck_on_main_thread(true)
        }
    }, model),
    __oddduck_refuse_correlated()
) AS __oddduck_token
-- A table function comes first, because DuckDB checks a new macro only up to a table that depends on a parameter.
-- In its arguments, a source's name may also be given without quotes.
FROM repeat({function: function_name, rereads: rereads}, 1) AS planned(__oddduck_planned), (
    SELECT list(column_name) AS __oddduck_column_names, list(column_type) AS __oddduck_column_types
    FROM (DESCRIBE FROM __oddduck_source)
);
