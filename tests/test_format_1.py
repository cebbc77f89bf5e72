"""Models that release 0.1.0 stored still open. The fixtures stand for what users have, and are never made again.

`history` is what they were fitted on. In `today`, the column `wrong` names each planted error: one against a rule,
an hour's peers, a clock, an angle, a formula and a group. Release 0.1.0 flags them all.
"""

from pathlib import Path

import pytest
from helpers import rows

FIXTURES = Path(__file__).parent / "fixtures"
FOLDER = FIXTURES / "format_1"


def scored(table, model):
    return f"score_outliers('{FOLDER}/{table}.parquet', '{FOLDER}/{model}.parquet')"


@pytest.mark.parametrize("model", ["plain", "groups", "quota", "group_quotas"])
def test_the_planted_rows_are_caught_and_their_cells_named(con, model):
    query = f"SELECT wrong, count_if(is_outlier AND outlier_columns[1] = wrong) FROM {scored('today', model)}"
    caught = dict(rows(con, f"{query} WHERE wrong IS NOT NULL GROUP BY wrong"))
    assert caught == dict.fromkeys(["country", "load", "closing", "wind_dir", "total", "weight"], 3)


@pytest.mark.parametrize("model", ["plain", "groups"])
def test_nothing_else_is_flagged(con, model):
    assert rows(con, f"SELECT count_if(is_outlier) FROM {scored('today', model)} WHERE wrong IS NULL") == [(0,)]


def test_quotas_are_kept(con):
    assert rows(con, f"SELECT count_if(is_outlier) FROM {scored('history', 'quota')}") == [(90,)]
    by_group = f"SELECT count_if(is_outlier) FROM {scored('history', 'group_quotas')} GROUP BY depot"
    assert rows(con, by_group) == [(12,)] * 3


def test_an_unseen_group_is_judged_by_all_groups(con):
    con.execute(
        f"CREATE TABLE t AS SELECT * REPLACE ('new' AS depot) FROM '{FOLDER}/today.parquet' WHERE wrong = 'total'"
    )
    found = rows(con, f"SELECT is_outlier, outlier_reason FROM score_outliers('t', '{FOLDER}/groups.parquet')")
    assert len(found) == 3 and all(is_outlier and "unseen in training" in reason for is_outlier, reason in found)


def test_a_model_of_arrays_and_dates_flags_what_it_did(con):
    """`model_v1_scores` holds the scores that the release gave, whose threshold was 3.3."""
    con.execute(
        f"CREATE TABLE t AS SELECT *, outlier_score > 3.3 AS was_outlier FROM '{FIXTURES}/model_v1_scores.parquet'"
    )
    pairs = rows(con, f"SELECT was_outlier, is_outlier FROM score_outliers('t', '{FIXTURES}/model_v1.parquet')")
    assert set(pairs) == {(True, True), (False, False)}
