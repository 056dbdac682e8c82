from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from uplift_core.data.features import Feature, as_table, learn_features
from uplift_core.errors import DataError

AMOUNTS = pd.Series(np.arange(1, 301) / 7)


def learn(column):
    return learn_features(column.to_frame("x"))[0]


@pytest.mark.parametrize(
    ("column", "cast"),
    [
        (AMOUNTS.astype(str), "to_numeric"),
        (AMOUNTS.astype(object).mask(AMOUNTS.index == 3, "n/a"), "to_numeric"),
        (pd.Series(pd.date_range("2026-01-01", periods=300)).astype(str), "to_datetime"),
    ],
)
def test_numbers_and_dates_held_as_text_are_refused(column, cast):
    with pytest.raises(DataError, match=f"'x' is text.*{cast}"):
        learn(column)


def test_codes_stay_categories():
    codes = pd.Series(np.arange(1000) % 100)
    for column in (codes.astype("category"), codes.map("{:05}".format), (codes % 12).astype(str)):
        assert learn(column).categories


def test_a_category_without_a_usable_level_is_logged(caplog):
    assert learn(AMOUNTS.map("note {}".format)).categories == ()
    assert "'x' teaches nothing" in caplog.text


@pytest.mark.parametrize("dtype", ["timedelta64[s]", "duration[us][pyarrow]", object])
def test_durations_are_days(dtype):
    column = pd.Series([timedelta(hours=36), None], dtype=dtype)
    np.testing.assert_array_equal(learn(column).numbers(column), [1.5, np.nan])


@pytest.mark.parametrize("kind", ["number", "date", "category"])
def test_a_list_in_a_cell_is_refused(kind):
    with pytest.raises(DataError, match="Column 'x'"):
        Feature("x", kind).numbers(pd.Series([[1]] * 100, name="x"))


@pytest.mark.parametrize("given", [{"x": [1]}, [[1, 2], [1]], None])
def test_what_is_no_table_is_refused(given):
    with pytest.raises(DataError, match="Expected a DataFrame"):
        as_table(given)
