-- Spares Python the columns that `columns` and `per` cannot mean. Python does the exact matching.
CREATE OR REPLACE TEMP MACRO __oddduck_may_need(column_name, options) AS
    column_name NOT IN ('__oddduck_call', '__oddduck_has_groups') AND (
        options['columns'] IS NULL
        OR contains(
            replace(lower(concat('__oddduck_row', options['columns']::VARCHAR, options['per']::VARCHAR)), '\', ''),
            replace(lower(column_name), '\', '')
        )
    );
