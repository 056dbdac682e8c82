from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uplift_core.errors import DataError
from uplift_core.forest.binning import MISSING, Binner


def binned(training, scoring=None):
    binner = Binner.learn(pd.DataFrame({"x": training}))
    return binner.transform(pd.DataFrame({"x": training if scoring is None else scoring}))[:, 0].tolist()


@given(st.lists(st.floats(), min_size=1, max_size=200))
def test_a_bin_counts_the_edges_below_the_value(values):
    edges = Binner.learn(pd.DataFrame({"x": values})).edges[0]
    assert binned(values) == [MISSING if np.isnan(v) else sum(edge < v for edge in edges) for v in values]


def test_many_columns_and_rows_are_binned_alike_on_any_threads():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(9000, 37))).add_prefix("x")
    binner = Binner.learn(table)
    expected = np.column_stack([np.searchsorted(e, table[c]) for e, c in zip(binner.edges, table, strict=True)])
    for threads in (1, 3):
        np.testing.assert_array_equal(binner.transform(table, threads), expected)


def test_a_column_that_is_mostly_zero_keeps_its_resolution():
    values = np.r_[np.zeros(19_000), np.random.default_rng(0).lognormal(size=1000)]
    assert len(set(binned(values))) >= 60


@pytest.mark.parametrize(
    "values",
    [
        pd.array([1, 5, None], dtype="Int64"),
        pd.array([False, True, None], dtype="boolean"),
        pd.array([1.5, 2.5, None], dtype="double[pyarrow]"),
        [False, True, None],
        [Decimal("1.10"), Decimal("1.20"), None],
        [date(2026, 1, 1), date(2026, 1, 2), None],
        pd.to_datetime(["2026-01-01 10:00", "2026-01-01 11:00", None]).tz_localize("Europe/Berlin"),
        pd.to_timedelta(["1D", "2D", None]),
    ],
    ids=lambda values: str(getattr(values, "dtype", type(values[0]).__name__)),
)
def test_every_ordered_type_is_binned_by_its_order(values):
    assert binned(values) == [0, 1, MISSING]


def test_categories_are_matched_by_their_text():
    training = pd.Categorical([1, 2, 30] * 5)
    assert binned(training, ["30", "1", "new", None]) == [2, 0, 3, MISSING]
    assert binned(training, [30.0, 1.0, 7.0, np.nan]) == [2, 0, 3, MISSING]


def test_rare_values_are_not_remembered():
    table = pd.DataFrame({"x": ["common"] * 10 + [f"person{number}@example.com" for number in range(100)]})
    assert Binner.learn(table).features[0].categories == ("common",)


def test_text_in_a_number_column_is_named_by_column_and_row():
    with pytest.raises(DataError, match="'x' has something that is not a number in row 1"):
        binned([1.0, 2.0], ["1", "twelve"])
