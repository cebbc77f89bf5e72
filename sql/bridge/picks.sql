-- The numbers of the rows that a finished call has picked, each with its place in the result.
-- `found_table` has one row, which exists only once any second read has ended: the token, and __oddduck_rows_found.
CREATE OR REPLACE TEMP MACRO __oddduck_picks(found_table) AS TABLE
SELECT __oddduck_token, unnest(picked) AS __oddduck_row, unnest(range(len(picked))) AS __oddduck_place
FROM (
    SELECT
        __oddduck_token,
        __oddduck_or_fail(__oddduck_picked_rows(__oddduck_token, __oddduck_rows_found), __oddduck_token) AS picked
    FROM query_table(found_table)
);
