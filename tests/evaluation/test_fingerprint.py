import dataclasses

import numpy as np
import pandas as pd
import pytest

from uplift_core import Campaign
from uplift_core.data.experiment import Experiment
from uplift_core.data.files import read_experiment
from uplift_core.errors import DataError
from uplift_core.evaluation import Fingerprint

SETTINGS = {"name": "c", "objective": "revenue", "control": "a", "arms": {"a": {}, "b": {}, "c": {}}}
CAMPAIGN = Campaign.from_dict(SETTINGS | {"features": ["x*"]})


def table(n, seed, binary=False):
    rng = np.random.default_rng(seed)
    features = {f"x{j}": rng.integers(2, size=n) if binary else rng.normal(size=n) for j in range(3)}
    revenue = (rng.random(n) < 0.1) * rng.lognormal(4, 0.8, n).round(2)
    return pd.DataFrame({**features, "arm": rng.choice(["a", "b", "c"], n), "revenue": revenue})


def refused(training, rows, campaign=CAMPAIGN):
    fingerprint = Fingerprint.of(Experiment.from_frame(training, campaign))
    experiment = Experiment.from_frame(rows, campaign)
    try:
        fingerprint.refuse_overlap(experiment)
    except DataError as error:
        return str(error)
    return None


@pytest.mark.parametrize("binary", [False, True])
def test_training_rows_are_refused_in_any_order_subset_or_numbering(binary):
    training = table(20_000, 0, binary).assign(customer_id=range(20_000))
    disguised = training.sample(frac=1, random_state=0).iloc[:, ::-1].assign(customer_id=range(50_000, 70_000), x9=1)
    assert "trained on these rows" in refused(training, disguised)
    assert refused(training, disguised.head(500))


@pytest.mark.parametrize("binary", [False, True])
def test_a_tenth_of_training_rows_is_refused(binary):
    training = table(20_000, 0, binary)
    message = refused(training, pd.concat([training.head(1000), table(9000, 1, binary)]))
    assert any(f"about {share}%" in message for share in range(7, 14))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(("n_training", "n_new"), [(300, 20_000), (5000, 5000), (40_000, 300)])
def test_fresh_rows_pass(binary, n_training, n_new):
    for seed in range(5):
        assert not refused(table(n_training, seed, binary), table(n_new, 100 + seed, binary))


def test_a_table_of_nothing_but_repeats_is_known_by_its_counts():
    training, fresh = (table(5000, seed, True).assign(revenue=lambda t: (t.revenue > 0) * 1) for seed in (0, 1))
    assert refused(training, training.sample(frac=1, random_state=0))
    assert not refused(training, fresh)


def test_the_same_customers_in_a_new_test_pass():
    training = table(10_000, 0)
    again = training.assign(**table(10_000, 1)[["arm", "revenue"]])
    assert not refused(training, again)
    assert refused(training, pd.concat([training.head(2000), again.tail(8000)]))


def test_clusters_of_equal_rows():
    campaign = Campaign.from_dict(SETTINGS | {"features": ["x*"], "columns": {"cluster": "who"}})
    rows = table(4000, 0).assign(who=range(4000)).loc[np.repeat(range(4000), 3)]
    assert refused(rows[rows.who < 3000], rows[rows.who < 500], campaign)
    assert not refused(rows[rows.who < 3000], rows[rows.who >= 3000], campaign)


def test_saving_as_another_format_hides_nothing(tmp_path):
    rng = np.random.default_rng(0)
    training = table(2000, 0).astype({"x0": "float32", "revenue": "float32"})
    training["x1"] = training["x1"].where(rng.random(2000) < 0.8)
    training["x_flag"] = rng.random(2000) < 0.5
    training["x_day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(300, size=2000), unit="D")
    training["x_code"] = pd.Categorical(rng.choice(["1", "2", "30"], 2000))
    training["x_town"] = rng.choice(["Köln", "Ulm", None], 2000)
    training.to_csv(tmp_path / "t.csv", index=False)
    training.to_parquet(tmp_path / "t.parquet")
    copies = [read_experiment(tmp_path / name, CAMPAIGN) for name in ("t.csv", "t.parquet")]
    for copy in [*copies, pd.read_csv(tmp_path / "t.csv")]:
        assert "trained on these rows" in refused(training, copy)


def test_it_is_small_and_does_not_depend_on_ids():
    rows = table(60_000, 0)
    one, other = (
        Fingerprint.of(Experiment.from_frame(rows.assign(customer_id=rows.index + k), CAMPAIGN)) for k in (0, 7)
    )
    np.testing.assert_equal(dataclasses.asdict(one), dataclasses.asdict(other))
    assert len(one.keys) < 20_000


def test_hillstrom_whose_customers_repeat(real_data):
    campaign, rows = Campaign.from_file(real_data / "hillstrom.yaml"), pd.read_csv(real_data / "hillstrom.csv.gz")
    for seed, size in enumerate((2000, 32_000, 60_000)):
        shuffled = rows.sample(frac=1, random_state=seed)
        training, held_out = shuffled[:size], shuffled[size:]
        assert not refused(training, held_out, campaign)
        assert refused(training, pd.concat([training[:400], held_out[:3600]]), campaign)
    in_order = rows.sort_values(list(rows.columns))
    assert not refused(in_order[::2], in_order[1::2], campaign)


@pytest.mark.parametrize(
    "change", [lambda t: t.round({"x1": 4}), lambda t: t.assign(x0=t.x0 + 7), lambda t: t.round(2)]
)
def test_recomputed_features_hide_nothing(change):
    training = table(4000, 0)
    assert "trained on these rows" in refused(training, change(training))
    assert refused(training, change(pd.concat([training.head(1000), table(3000, 1)])))


def test_one_price_for_all_and_loyal_buyers():
    training = table(10_000, 0).assign(revenue=lambda t: (t.revenue > 0) * 80.0)
    later = training.assign(x0=training.x0 + 7)
    assert refused(training, later)
    assert not refused(training, later.assign(arm=table(10_000, 1).arm))
