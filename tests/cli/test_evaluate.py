"""`uplift evaluate`, through the command's entry point."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_files import run

CAMPAIGN = """\
name: autumn
margin: 0.5
control: control
arms: {control: {}, "[b]P10": {percent: 10}}
features: [city, visits]
model: mtruf
model_options: {n_estimators: 20, min_samples_leaf: 50}
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Everyone spends about 100. The coupon gains 30 in Köln and loses 10 elsewhere."""
    folder, rng, size = tmp_path_factory.mktemp("shop"), np.random.default_rng(0), 6000
    rows = pd.DataFrame({"arm": rng.choice(["control", "[b]P10"], size), "city": rng.choice(["Köln", "Ulm"], size)})
    rows["visits"] = rng.gamma(2, 900, size).round(2)
    rows["revenue"] = rng.normal(np.where((rows.city == "Köln") & (rows.arm != "control"), 200, 100), 10).round(2)
    for name, part in {"test": rows[:3000], "later": rows[3000:]}.items():
        part.to_csv(folder / f"{name}.csv", index=False)
        part.to_parquet(folder / f"{name}.parquet")
        german = part.iloc[:, ::-1].rename(columns=str.upper)
        german.to_csv(folder / f"{name}.csv.gz", sep=";", decimal=",", encoding="cp1252")
        part.to_csv(folder / f"{name}.txt", sep="\t", encoding="utf-16", lineterminator="\r\n", index=False)
    (folder / "autumn.yaml").write_text(CAMPAIGN)
    assert run(folder, "fit test.csv --campaign autumn.yaml --out m") == 0
    return folder


@pytest.mark.parametrize("form", ["csv", "parquet", "csv.gz", "txt"])
def test_new_rows_are_judged_and_training_rows_refused(shop, capsys, form):
    assert run(shop, f"evaluate m later.{form} --json") == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found["arms"]) == ["control", "[b]P10"]
    assert [found["policy"]["value"], found["gain_over_best_arm"]["value"]] == pytest.approx([65, 5], abs=1)
    assert run(shop, f"evaluate m test.{form} --json") == 2
    assert "trained on these rows" in capsys.readouterr().err


def test_the_verdict_is_printed_and_the_report_written(shop, capsys):
    assert run(shop, "evaluate m later.csv --report r.html") == 0
    printed = capsys.readouterr().out
    assert printed.startswith("Targeting earns 6")
    assert "giving everyone [b]P10" in printed
    assert printed.splitlines()[0] in (shop / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("report", ["later.csv", "missing/r.html"])
def test_a_report_that_cannot_be_written_is_refused(shop, capsys, report):
    assert run(shop, f"evaluate m later.csv --report {report}") == 2
    assert f"--report {report}" in capsys.readouterr().err


def test_labels_are_read_as_in_scoring(shop, capsys):
    later = pd.read_csv(shop / "later.csv")
    later.assign(city=later.city.str.upper()).to_csv(shop / "shouted.csv", index=False)
    printed = [(run(shop, f"evaluate m {name}.csv --json"), capsys.readouterr().out) for name in ("later", "shouted")]
    assert printed[0] == printed[1]


def test_logged_offers_need_their_own_campaign(shop, capsys):
    later = pd.read_csv(shop / "later.csv")
    as_targeted = (later.city == "Köln") == (later.arm != "control")
    logged = later.assign(chance=np.where(as_targeted, 0.8, 0.2))[as_targeted | (later.index % 4 == 0)]
    logged.to_csv(shop / "logged.csv", index=False)
    (shop / "logged.yaml").write_text(CAMPAIGN + "columns: {propensity: chance}")
    (shop / "other.yaml").write_text(CAMPAIGN.replace("0.5", "0.6"))

    assert run(shop, "evaluate m logged.csv") == 2
    message = capsys.readouterr().err
    assert "'city' predicts the arm" in message
    assert "--campaign" in message
    assert run(shop, "evaluate m logged.csv --campaign logged.yaml --json") == 0
    assert json.loads(capsys.readouterr().out)["gain_over_arms"]["control"]["value"] == pytest.approx(15, abs=1.5)
    assert run(shop, "evaluate m logged.csv --campaign other.yaml") == 2
    assert "changed its margin" in capsys.readouterr().err
