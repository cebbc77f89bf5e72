CREATE OR REPLACE TEMP MACRO sparse_cubes(
    source,
    dims := NULL, ranges := 5, cubes := 20, method := 'auto', dialect := 'duckdb',
    population := 100, generations := 20, restarts := 10, crossover := 'optimized',
    column_mutation := 0.2, range_mutation := 0.2, local_search := true,
    columns := NULL, exclude := NULL, per := NULL, seed := 0, roles := NULL, prune := NULL
) AS TABLE
FROM __oddduck_list_cubes(source, {
    dims: dims, ranges: ranges, cubes: cubes, method: method, dialect: dialect,
    population: population, generations: generations, restarts: restarts, crossover: crossover,
    column_mutation: column_mutation, range_mutation: range_mutation, local_search: local_search,
    columns: columns, exclude: exclude, per: per, seed: seed, roles: roles, prune: prune
});

COMMENT ON MACRO TABLE sparse_cubes IS
    'Finds the combinations of column ranges that hold far fewer rows than chance would put there, as SQL rules.';
