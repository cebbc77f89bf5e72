-- A pattern for COLUMNS that spares Python the columns that `columns` and `per` cannot mean: those whose first word
-- is in neither. Python does the exact matching.
CREATE OR REPLACE TEMP MACRO __oddduck_needed(options) AS CASE
    WHEN options['columns'] IS NULL THEN '^'
    ELSE '(?i)^\W*(__oddduck_row|__oddduck_token|'
        || regexp_replace(concat(options['columns']::VARCHAR, ' ', options['per']::VARCHAR), '\W+', '|', 'g')
        || '|)(\W|$)'
END;
