-- A time for Python, in seconds: as the clock shows it, and as an instant in the session's time zone.
CREATE OR REPLACE TEMP MACRO __oddduck_moment(moment) AS
CASE WHEN moment IS NOT NULL THEN {
    written: CAST(moment AS VARCHAR),
    clock: epoch(TRY_CAST(TRY_CAST(CAST(moment AS VARCHAR) AS TIMESTAMPTZ) AS TIMESTAMP)),
    instant: epoch(TRY_CAST(CAST(moment AS VARCHAR) AS TIMESTAMPTZ))
} END;
