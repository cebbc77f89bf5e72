"""How `outlier_score` orders the rows that no check flags."""

import numpy as np
import pyarrow as pa
import pytest
from helpers import column, load, rows, scores
from sklearn.metrics import roc_auc_score


@pytest.fixture
def random():
    return np.random.default_rng(7)


def new_scores(con, history, new):
    load(con, history, "history")
    load(con, new)
    con.execute("CREATE OR REPLACE TABLE model AS FROM fit_outliers('history')")
    return scores(con, "FROM score_outliers('t', 'model')")


@pytest.mark.parametrize("share", [0.02, 0.1, 0.2])
def test_a_tight_cluster_of_anomalies_cannot_vouch_for_itself(con, random, share):
    values = random.normal(size=(3000, 12))
    is_odd = random.random(3000) < share
    values[is_odd] = 1.8 + 0.2 * values[is_odd]
    load(con, values)
    assert roc_auc_score(is_odd, scores(con, "FROM outliers('t')")) > 0.95


def test_a_small_cluster_of_a_history_is_normal_and_the_space_beside_it_is_not(con, random):
    centres = 4 * random.normal(size=(21, 6))
    history = centres[random.integers(20, size=3000)] + 0.3 * random.normal(size=(3000, 6))
    places = random.integers(20, size=(400, 6))
    places[:200] = places[:200, :1]  # the others mix the coordinates of several clusters
    new = centres[places, np.arange(6)] + 0.3 * random.normal(size=(400, 6))
    assert roc_auc_score(np.arange(400) >= 200, new_scores(con, history, new)) > 0.98


def test_a_crowd_of_equal_rows_is_not_far(con, random):
    values = random.normal(size=(60_000, 5))
    values[:50_000] = values[0]
    load(con, values)
    assert scores(con, "FROM outliers('t')")[:50_000].max() < 1


def test_scores_ignore_units_and_the_order_of_rows_and_columns(con, random):
    values = np.exp(random.normal(size=(1500, 1)) / 2 + random.normal(size=(1500, 5)) / 2)
    values[random.random(values.shape) < 0.05] = np.nan
    names = load(con, values, id=pa.array(range(1500)))
    con.execute(f"CREATE TABLE u AS SELECT id, {', '.join(reversed(names))} FROM t ORDER BY hash(id)")
    con.execute("CREATE TABLE v AS SELECT * REPLACE (c01 * 2.54 AS c01, c03 / 1000 AS c03) FROM t")
    plain, shuffled, rescaled = (
        scores(con, f"FROM outliers('{each}', exclude => ['id']) ORDER BY id") for each in "tuv"
    )
    assert (shuffled == plain).all()
    assert rescaled == pytest.approx(plain, abs=0.01)


def test_the_columns_that_make_a_row_far_are_named(con, random):
    values = random.uniform(-1, 1, size=(4000, 8)) + random.normal(size=(4000, 8))
    values[0] = [0, 3.6, 0, 0, -3.6, 0, 3.6, 0]
    load(con, values)
    ((reason, columns),) = rows(con, "SELECT outlier_reason, outlier_columns FROM outliers('t') WHERE c00 = 0")
    assert reason.startswith("Far from most rows overall")
    assert sorted(columns) == ["c01", "c04", "c06"]


def test_a_row_that_is_far_in_very_many_columns_is_flagged_as_a_whole(con, random):
    values = random.normal(size=(1000, 300))
    values[5] = random.choice([-1.8, 1.8], 300)
    load(con, values)
    assert rows(con, "SELECT outlier_row FROM outlier_cells('t') WHERE outlier_evidence = 'overall'") == [(6,)]


def test_several_uncommon_labels_make_a_row_far(con, random):
    labels = random.choice(["north", "south", "island"], (6, 3000), p=[0.55, 0.4, 0.05])
    labels[:, 0] = "island"
    con.register("t", pa.table({f"region_{place}": each for place, each in zip("abcdef", labels, strict=True)}))
    assert column(con, "FROM outliers('t')", "outlier_rank")[0] == 1


@pytest.mark.parametrize("groups", [4, 100])
@pytest.mark.parametrize("call", ["outliers('t', per => ['shop'])", "score_outliers('t', 'model')"])
def test_rows_are_far_or_near_within_their_per_group(con, random, groups, call):
    shop = np.arange(10_000) % groups
    noise = random.normal(size=(10_000, 4))
    load(con, 100 + 20 * random.normal(size=(groups, 4))[shop] + noise, shop=pa.array(shop))
    con.execute("CREATE TABLE model AS FROM fit_outliers('t', per => ['shop'])")
    lengths = np.linalg.norm(noise, axis=1)
    assert roc_auc_score(lengths > np.quantile(lengths, 0.98), scores(con, f"FROM {call}")) > 0.95


def test_a_label_that_is_commoner_than_most_is_not_far(con, random):
    owners = random.integers(1500, size=6000)
    owners[:60] = 0
    load(con, random.normal(size=(6000, 3)), owner=pa.array(np.char.add("N", owners.astype(str))))
    assert np.median(scores(con, "FROM outliers('t', roles => {'owner': 'category'})")[:60]) < 0.6
