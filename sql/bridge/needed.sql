-- A pattern for COLUMNS that spares Python the columns that `columns` and `per` cannot mean. Python does the exact
-- matching. With a lambda in its place, DuckDB 2 would take time with the square of the columns.
CREATE OR REPLACE TEMP MACRO __oddduck_needed(options) AS CASE
    WHEN options['columns'] IS NULL THEN '(?s).*'
    ELSE '(?i)^(__oddduck_row|__oddduck_token|' || array_to_string(list_transform(
        list_concat(__oddduck_names(options['columns']), __oddduck_names(options['per'])),
        lambda __oddduck_each: regexp_escape(__oddduck_each)
            || '|' || regexp_escape(regexp_replace(__oddduck_each, '\[\d+\]$', ''))
    ), '|') || '|)$'
END;
