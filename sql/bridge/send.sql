-- Hands a chunk to a call. Each row carries its own number in the struct. False for rows that need not be kept.
CREATE OR REPLACE TEMP MACRO __oddduck_send(source_values, token) AS
    __oddduck_or_fail(__oddduck_gather(token, __oddduck_portable(source_values)), token);
