"""What a stored model, a reason and a finding give away."""

import numpy as np
import pytest
from helpers import rows, store

DIAGNOSES = ["asthma", "diabetes", "migraine", "arthritis"]


def card_number(random):
    digits = [4, *random.integers(0, 10, 14).tolist()]
    doubled = [digit * (2 - place % 2) for place, digit in enumerate(digits)]
    return "".join(map(str, [*digits, -sum(each // 10 + each % 10 for each in doubled) % 10]))


@pytest.fixture
def people(con):
    random = np.random.default_rng(0)
    syllables = [first + second for first in "bdfgklmnprst" for second in "aeiou"]
    people = {
        "patient": np.array(["".join(random.choice(syllables, 4)).title() + " Smith" for _ in range(200)]),
        "diagnosis": random.choice(DIAGNOSES, 200),
        "salary": random.integers(30_000_00, 90_000_00, 200) / 100,
        "paid_with": np.array([card_number(random) for _ in range(200)]),
        "password": np.array(["hunter2hunter2"] * 200),
    }
    store(con, **{name: values.repeat(15) for name, values in people.items()}, pulse=random.normal(70, 8, 3000).round())
    con.execute("CREATE TABLE model AS FROM fit_outliers('t')")
    return people


def test_a_model_holds_no_name_secret_or_salary(con, people):
    [(texts, numbers)] = rows(con, "SELECT flatten(list(texts))::VARCHAR, flatten(list(numbers)) FROM model")
    assert not [each for name in ("patient", "paid_with", "password") for each in people[name] if each in texts]
    assert not [each for each in people["salary"] if each in numbers or str(each) in texts]


def test_a_probe_is_flagged_and_is_not_told_the_value(con, people):
    con.execute(
        "CREATE TABLE probe AS SELECT DISTINCT ON (patient) * REPLACE (50000.0 AS salary, 'gout' AS diagnosis) FROM t"
    )
    told = rows(
        con,
        "SELECT patient, is_outlier, (outlier_reason, outlier_details)::VARCHAR FROM score_outliers('probe', 'model')",
    )
    for patient, is_outlier, text in told:
        place = people["patient"].tolist().index(patient)
        assert is_outlier
        assert people["diagnosis"][place] not in text and str(int(people["salary"][place])) not in text


def test_no_sentence_shows_a_secret(con, people):
    con.execute("UPDATE t SET paid_with = (SELECT max(paid_with) FROM t), password = 'letmein' WHERE rowid = 0")
    [(told,)] = rows(con, "SELECT list(f)::VARCHAR FROM outlier_findings('t', min_severity => 'note') AS f")
    [(reasons,)] = rows(con, "SELECT list(outlier_reason)::VARCHAR FROM outliers('t')")
    assert "paid_with" in told
    assert not [each for each in (*people["paid_with"], "hunter2", "letmein") if each in told + reasons]
