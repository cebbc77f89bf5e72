-- Starts a function in Python. One row: the call's token.
CREATE OR REPLACE TEMP MACRO __oddduck_open(source, function_name, options, model := NULL, rereads := false) AS TABLE
WITH __oddduck_described AS NOT MATERIALIZED (FROM query_table(source)),
__oddduck_opened AS MATERIALIZED (
    SELECT __oddduck_open_call({
        function: function_name,
        options: options,
        names: __oddduck_column_names,
        types: __oddduck_column_types,
        collations: __oddduck_collations(
            '__oddduck_described', (SELECT __oddduck_described FROM __oddduck_described WHERE false)
        ),
        rereads: rereads,
        threads: current_setting('threads'),
        memory_limit: parse_formatted_bytes(current_setting('memory_limit')),
        temp_directory: current_setting('temp_directory'),
        origin: {
            registration: __oddduck_registration(),
            connection: current_connection_id(),
            query: current_query_id(),
            on_main_thread: __oddduck_on_main_thread(true)
        }
    }, model) AS __oddduck_token
    FROM (
        SELECT list(column_name) AS __oddduck_column_names, list(column_type) AS __oddduck_column_types
        FROM (DESCRIBE FROM __oddduck_described)
    )
)
-- The ticks refuse a correlated subquery before the source is read.
SELECT __oddduck_token FROM __oddduck_ticks(), __oddduck_opened WHERE tick >= 0 LIMIT 1;
