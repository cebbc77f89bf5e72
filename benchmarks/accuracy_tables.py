"""Seeded tables for the accuracy benchmark, and the errors that it plants in them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

ERRORS = ("unit slip", "swap", "sentinel", "dropped sign", "another row's value")


def clean(kind: str, rows: int, seed: int, columns: int = 8) -> pd.DataFrame:
    """Correlated normal, lognormal or Poisson columns, with nothing wrong in them."""
    random = np.random.default_rng(seed)
    normal = random.normal(size=(rows, columns)) @ random.normal(size=(columns, columns))
    normal /= normal.std(axis=0)
    values = {
        "normal": normal,
        "lognormal": np.exp(normal),
        "Poisson": random.poisson(np.exp(0.3 * normal) * np.geomspace(0.05, 50, columns)),
    }[kind]
    return pd.DataFrame(values, columns=[f"c{index}" for index in range(columns)])


def orders(rows: int = 20_000, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    product = random.zipf(1.4, rows) % 60
    price = (np.exp(random.normal(3, 1.2, 60))[product] * random.uniform(0.9, 1.1, rows)).round(2)
    quantity = random.geometric(0.35, rows)
    region = random.choice(4, rows, p=[0.5, 0.3, 0.195, 0.005])
    shipping = (np.array([4, 9, 15, 60])[region] * random.lognormal(0, 0.15, rows)).round(2)
    seconds = random.integers(0, 365 * 86_400, rows)
    return pd.DataFrame(
        {
            "placed": np.datetime64("2024-01-01") + seconds.astype("m8[s]"),
            "product": np.char.add("P", product.astype(str)),
            "region": np.array(["home", "near", "far", "island"])[region],
            "price": price,
            "quantity": quantity,
            "shipping": shipping,
            "total": (price * quantity + shipping).round(2),
            "weight": (np.exp(random.normal(0, 1, 60))[product] * quantity * random.lognormal(0, 0.05, rows)).round(3),
            "refund": np.where(random.random(rows) < 0.04, (price * random.random(rows)).round(2), 0),
            "rating": np.where(random.random(rows) < 0.3, random.integers(1, 6, rows), np.nan),
        }
    )


def sensors(rows: int = 20_000, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    site, hours = np.arange(rows) % 5, np.arange(rows) // 5 * 2
    seasons = -12 * np.cos(hours / 8766 * 2 * np.pi) - 4 * np.cos(hours / 24 * 2 * np.pi)
    temperature = 8 + 3 * site + seasons + random.normal(0, 1.5, rows)
    current = random.gamma(4, 1 + site)
    voltage = random.normal(230, 2, rows)
    return pd.DataFrame(
        {
            "taken": np.datetime64("2024-01-01T00:00:00") + hours.astype("m8[h]"),
            "site": np.char.add("site_", site.astype(str)),
            "temperature": temperature.round(1),
            "humidity": (85 - 1.2 * temperature + random.normal(0, 6, rows)).clip(5, 100).round(),
            "voltage": voltage.round(1),
            "current": current.round(2),
            "power": (voltage * current * random.normal(0.95, 0.01, rows)).round(),
            "vibration": random.lognormal(0, 0.8, rows).round(3),
        }
    )


def bundled(name: str) -> pd.DataFrame:
    """One of the real tables that come with scikit-learn, without its target."""
    from sklearn import datasets

    load: Callable[..., pd.DataFrame] = getattr(datasets, f"load_{name}")
    return load(as_frame=True, **({"scaled": False} if name == "diabetes" else {})).data


def with_errors(table: pd.DataFrame, measures: list[str], seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The table with errors in 0.25% of its rows (at least 5), and each row's kind of error or ''.

    Any error but a unit slip must move its value by a standard deviation, or nothing could find it.
    """
    random = np.random.default_rng(seed)
    values = table[measures].to_numpy(float, copy=True)
    spreads, kinds = np.nanstd(values, axis=0), np.full(len(table), "", object)
    for count in range(max(len(table) // 400, len(ERRORS))):
        kind = ERRORS[count % len(ERRORS)]
        while True:
            row, donor = random.integers(len(table), size=2)
            column, other = random.choice(len(measures), 2, replace=False)
            old = values[row, column]
            new = {
                "unit slip": old * random.choice([0.01, 0.1, 10, 100]),
                "swap": values[row, other],
                "sentinel": random.choice([-999, -1, 0, 9999]),
                "dropped sign": -old,
                "another row's value": values[donor, column],
            }[kind]
            if not kinds[row] and (abs(new - old) > spreads[column] or (kind == "unit slip" and abs(old) > 0)):
                break
        values[row, column], kinds[row] = new, kind
        if kind == "swap":
            values[row, other] = old
    return table.assign(**dict(zip(measures, values.T, strict=True))), kinds
