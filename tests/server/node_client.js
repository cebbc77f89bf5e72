// Prints what node-postgres gets from the database at the given URL, as JSON.
const { Pool } = require("pg");

async function main() {
  const pool = new Pool({ connectionString: process.argv[2] });
  const named = { name: "by-shop", text: "SELECT item, cost / 3 AS third FROM stock WHERE shop = $1 ORDER BY 1" };
  const results = [
    await pool.query("SELECT * FROM facts ORDER BY id"),
    await pool.query("SELECT id FROM facts WHERE instant > $1 AND id = ANY($2) ORDER BY 1", [new Date(0), [1, 2]]),
    await pool.query("SELECT count(*), avg(qty) FROM facts WHERE flag = $1 AND price > $2", [true, 2.495]),
    await pool.query({ ...named, values: [1] }),
    await pool.query({ ...named, values: [2] }),
  ];
  const failure = await pool.query("SELECT 1 / 0").catch((error) => error.code);
  console.log(JSON.stringify([...results.map((result) => result.rows), failure]));
  await pool.end();
}

main();
