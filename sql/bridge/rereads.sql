-- Whether a call that would like to read its source twice may do so. Settled while planning.
CREATE OR REPLACE TEMP MACRO __oddduck_rereads(source, wanted) AS
    CASE WHEN wanted THEN __oddduck_may_read_twice(source::VARCHAR) ELSE false END;
