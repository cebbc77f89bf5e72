CREATE OR REPLACE TEMP MACRO __oddduck_refuse_correlated() AS error(
    'In a correlated subquery DuckDB would repeat this function for every outer row. '
    'Call it in a WITH clause ahead of the query, and name that in the subquery.'
);
