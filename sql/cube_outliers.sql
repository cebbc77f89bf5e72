CREATE OR REPLACE TEMP MACRO cube_outliers(
    source,
    top := NULL,
    dims := NULL, ranges := 5, cubes := 20, method := 'auto', dialect := 'duckdb',
    population := 100, generations := 20, restarts := 10, crossover := 'optimized',
    column_mutation := 0.2, range_mutation := 0.2, local_search := true,
    columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL, prune := NULL
) AS TABLE
FROM __oddduck_judge(
    source, 'cube_outliers',
    {
        top: top,
        dims: dims, ranges: ranges, cubes: cubes, method: method, dialect: dialect,
        population: population, generations: generations, restarts: restarts, crossover: crossover,
        column_mutation: column_mutation, range_mutation: range_mutation, local_search: local_search,
        columns: columns, exclude: exclude, per: per, seed: seed, roles: roles, prune: prune
    },
    __oddduck_cube_outliers_results(__oddduck_token, __oddduck_place)
);

COMMENT ON MACRO TABLE cube_outliers IS
    'Scores each row by the sparsest of the sparse cubes that hold it, and gives that cube as a SQL rule.';
