"""The tables behind tests/fixtures/format_1/, whose models were fitted by release 0.1.0 and are never made again."""

# `wrong` names the column of each error that is planted in the new rows.
DEPOT = """
SELECT
    i AS id,
    'depot ' || i % 3 AS depot,
    'city ' || chr(65 + (hash(i, 1) % 12)::INT) AS city,
    'land ' || chr(65 + (hash(i, 1) % 12 % 4)::INT) AS country,
    TIMESTAMP '2024-01-01' + to_minutes((hash(i, 2) % 86400)::INT) AS taken,
    round(if(hour(taken) BETWEEN 8 AND 17, 80, 20) + hash(i, 3) % 1000 / 100, 2) AS load,
    TIME '22:30' + to_minutes((hash(i, 4) % 150)::INT) AS closing,
    (340 + hash(i, 5) % 500 / 10) % 360 AS wind_dir,
    (1 + hash(i, 6) % 9)::INT AS units,
    10 + hash(i, 7) % 400 / 10 AS price,
    round(units * price, 2) AS total,
    round((1 + i % 3) * (100 + hash(i, 8) % 100 / 10), 1) AS weight,
    NULL::VARCHAR AS wrong
FROM range({start}, {stop}) AS r(i)
"""
HISTORY = DEPOT.format(start=0, stop=1800)
ERRORS = {
    "country": "if(country = 'land A', 'land B', 'land A')",
    "load": "100 - load + 10",
    "closing": "TIME '12:00'",
    "wind_dir": "180",
    "total": "total + 40",
    "weight": "if(weight < 150, 305, 105)",
}
PARAMETERS = {
    "plain": "",
    "groups": ", per => ['depot']",
    "quota": ", contamination => 0.05",
    "group_quotas": ", per => ['depot'], contamination => 0.02",
}


def create_tables(con):
    con.execute(f"CREATE TABLE history AS SELECT * EXCLUDE (wrong) FROM ({HISTORY})")
    con.execute(f"CREATE TABLE today AS {DEPOT.format(start=1800, stop=2400)}")
    for place, (name, value) in enumerate(ERRORS.items()):
        con.execute(f"UPDATE today SET {name} = {value}, wrong = '{name}' WHERE id % 200 = {place}")
