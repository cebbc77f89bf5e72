-- A UDF's answer. NULL means that its call has failed: an exception would reach the user with a traceback.
CREATE OR REPLACE TEMP MACRO __oddduck_or_fail(answer, token) AS coalesce(answer, error(__oddduck_failure(token)));
