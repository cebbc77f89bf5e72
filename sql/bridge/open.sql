-- Starts a function in Python. One row: the call's token and state.
CREATE OR REPLACE TEMP MACRO __oddduck_open(source, function_name, options, model := NULL, collations := NULL) AS TABLE
WITH __oddduck_described AS (FROM query_table(source)),
__oddduck_opened AS (
    SELECT __oddduck_open_call({
        function: function_name,
        options: options,
        schema: __oddduck_schema,
        collations: collations,
        threads: current_setting('threads'),
        memory_limit: parse_formatted_bytes(current_setting('memory_limit')),
        origin: {
            registration: __oddduck_registration(),
            connection: current_connection_id(),
            query: current_query_id(),
            on_main_thread: __oddduck_on_main_thread(true)
        }
    }, model) AS __oddduck_call
    FROM (
        SELECT list({name: column_name, type: column_type}) AS __oddduck_schema
        FROM (DESCRIBE FROM __oddduck_described)
    )
)
FROM __oddduck_await('__oddduck_opened');
