"""Models of formats 2 and 3 open whole. The fixtures stand for what users have stored, and are never made again.

`NAME_rows` holds new rows, with `was_outlier` and `was_score` as release 0.2.0 gave them by the model `NAME`. The
models of format 3 were fitted on the same history. `shop` has a crowd that a label explains, labels, formats, a
dependency and a sum. `series` has a weekly cycle and promotions.
"""

from pathlib import Path

import pytest
from helpers import rows

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_model_of_groups_flags_the_planted_rows(con):
    scored = f"score_outliers('{FIXTURES}/format_1/today.parquet', '{FIXTURES}/format_2/groups.parquet')"
    assert rows(con, f"SELECT bool_and(is_outlier = (wrong IS NOT NULL)) FROM {scored}") == [(True,)]


@pytest.mark.parametrize("name", ["shop", "series"])
@pytest.mark.parametrize("version", [2, 3])
def test_a_model_flags_what_it_did(con, name, version):
    scored = f"score_outliers('{FIXTURES}/format_2/{name}_rows.parquet', '{FIXTURES}/format_{version}/{name}.parquet')"
    pairs = rows(con, f"SELECT was_outlier, is_outlier FROM {scored}")
    assert set(pairs) == {(True, True), (False, False)}


@pytest.mark.parametrize("name", ["shop", "series"])
def test_a_flagged_row_keeps_its_score(con, name):
    scored = f"score_outliers('{FIXTURES}/format_2/{name}_rows.parquet', '{FIXTURES}/format_2/{name}.parquet')"
    before, now = zip(*rows(con, f"SELECT was_score, outlier_score FROM {scored} WHERE was_outlier"), strict=True)
    assert now == pytest.approx(before)
