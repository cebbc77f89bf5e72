"""What is learnt from the parts of a table, once merged, is what is learnt from the whole."""

import numpy as np
import pyarrow as pa
from helpers import rows
from hypothesis import given
from hypothesis import strategies as st

from oddduck import OddduckError
from oddduck.udfs.columns.batch import Batcher
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.selection import select
from oddduck.udfs.profile import tally
from oddduck.udfs.profile.survey import Survey

SELECTION = select([Field("order_id", "BIGINT"), Field("n", "BIGINT"), Field("text", "VARCHAR")], None, None, None)
TEXTS = [None, "", "NA", "1", "2", "3", "007", "1,5", "2.5", "1,200", "A1", "two words", "x"]


def survey_of(table):
    survey = Survey(SELECTION)
    for batch in table.to_batches(max_chunksize=7):
        survey.add(Batcher(SELECTION).read(batch.to_struct_array()))
    return survey


def verdict(survey):
    try:
        return survey.rows, survey.uses()
    except OddduckError as error:
        return str(error)


@given(st.integers(0, 2**32), st.integers(1, 80), st.lists(st.sampled_from(TEXTS), min_size=1), st.integers(1, 9))
def test_merged_surveys_give_the_roles_of_one_survey(monkeypatch, seed, count, texts, parts):
    monkeypatch.setattr(tally, "_MOST_INTEGERS_COMPARED", 16)
    monkeypatch.setattr(tally, "_MOST_BYTES_WAITING", seed % 4 * 3000)
    monkeypatch.setattr(tally, "MOST_CATEGORIES", 6)
    rng = np.random.default_rng(seed)
    table = pa.table(
        {
            "order_id": pa.array(rng.integers(0, count * count // 2 + 1, count), mask=rng.random(count) < 0.2),
            "n": rng.permutation(count) // rng.integers(1, 4),
            "text": pa.array([texts[each] for each in rng.integers(0, len(texts), count)], pa.string()),
        }
    )
    merged = Survey(SELECTION)
    for part in np.array_split(rng.permutation(count), min(parts, count)):
        merged.merge(survey_of(table.take(part)))
    assert verdict(merged) == verdict(survey_of(table))


def test_repeats_late_in_a_long_column_are_seen(con):
    con.execute(
        "CREATE VIEW t AS SELECT 7 * if(i < 2000000, i, i // 2 * 2) AS order_id, i % 9 / 2 AS x "
        "FROM range(2400000) AS r(i)"
    )
    [(why,)] = rows(con, "SELECT why FROM outlier_profile('t') WHERE column_name = 'order_id'")
    assert "its values repeat" in why


def test_row_order_changes_no_part_of_a_model(con):
    con.execute("""
        CREATE TABLE t AS SELECT hash(i) % 3 AS g, hash(i, 1) % 90000 AS customer_id,
            hash(i, 2) % 2 / 2 AS x, if(i % 2 = 0, 5, NULL) AS constant
        FROM range(200000) AS r(i);
        CREATE TABLE backwards AS FROM t ORDER BY g DESC, constant NULLS FIRST""")
    checksum = "SELECT texts FROM fit_outliers('{}', per => ['g']) WHERE part = 'checksum'"
    assert rows(con, checksum.format("t")) == rows(con, checksum.format("backwards"))
