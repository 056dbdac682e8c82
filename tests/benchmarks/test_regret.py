import numpy as np
import pandas as pd
import pytest

from benchmarks import regret
from benchmarks.cases import Case, load_worlds, select_worlds
from benchmarks.fit_time import extrapolate
from benchmarks.peers import results
from benchmarks.peers.problem import encode
from benchmarks.peers.settings import PEERS, settings_for
from benchmarks.scoreboard import Score, Scoreboard
from uplift_core import UpliftError

# Everyone spends 100, and with the coupon those with x = 1 spend 200. So profit is 50 under control and 40 or 80
# with the coupon, which as the best single arm loses 5 per customer.
TWO_KINDS = """
from types import SimpleNamespace
import numpy as np, pandas as pd

SHAPES, EFFECTS = {"small": 4000, "large": 8000}, ("plain", "same")

class World:
    arms, shares = ["off", "P10"], [0.5, 0.5]

    def __init__(self, shape, effects, seed):
        self.rows, self.seed = SHAPES[shape], seed

    def campaign(self):
        arms = {"off": {}, "P10": {"percent": 10}}
        return {"name": "two", "margin": 0.5, "control": "off", "arms": arms, "features": ["x"]}

    def sample(self, rows=None, seed=0):
        x = np.arange(rows or self.rows) % 2
        arm = np.random.default_rng([self.seed, seed]).integers(2, size=len(x))
        frame = pd.DataFrame({"x": x, "arm": np.array(self.arms)[arm], "revenue": 100.0 + 100 * x * arm})
        cost = np.column_stack([0.0 * x, 10.0 + 10 * x])
        return SimpleNamespace(frame=frame, cost=cost, profit=np.column_stack([50.0 + 0 * x, 40.0 + 40 * x]))
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "CACHE", tmp_path)
    (path := tmp_path / "two_kinds.py").write_text(TWO_KINDS)
    return path


def run(capsys, module, *options):
    regret.main(["--worlds", str(module), "--threads", "1", *map(str, options)])
    return [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith(("small/", "large/"))]


def test_our_model_is_judged_beside_figures_from_a_file(module, tmp_path, capsys):
    (figures := tmp_path / "peers.csv").write_text("world,one,other\nsmall/plain,2.5,\n")
    lines = run(capsys, module, "--models", "cts", "--peer-results", figures)
    assert lines == [["small/plain", "-", "5.0000", "2.5000", "-", "0.0000", "0.00", "+8.3%"]]


def test_cached_choices_serve_only_the_same_data_and_settings(module, capsys):
    problem = Case.draw(load_worlds(module), "small/plain", 0).for_peers()
    path = results.cache_paths(problem, {"utboost": PEERS["utboost"]})["utboost"]
    np.save(path, np.zeros(len(problem.customers), dtype=np.uint8))
    options = ["--only", "small/plain", "--models", "--peers", "utboost", "econml_dr", "--cached"]

    assert run(capsys, module, *options) == [["small/plain", "-", "5.0000", "15.0000", "?"]]
    assert run(capsys, module, *options, "--seed", 1)[0][3] == "?"
    assert results.cache_paths(problem, {"utboost": {"booster": {}}})["utboost"] != path
    module.write_text(TWO_KINDS.replace("100.0 +", "100.25 +"))
    assert run(capsys, module, *options)[0][3] == "?"


def test_peers_learn_profit_after_the_discount(module):
    problem = Case.draw(load_worlds(module), "small/plain", 0).for_peers()
    np.testing.assert_allclose(problem.profit, np.where(problem.arm, 40 + 40 * problem.features[:, 0], 50))


def test_categories_and_gaps_are_encoded_as_in_training():
    training = pd.DataFrame({"age": [20, 30, 70, None], "shop": ["b", "a", None, "b"], "visits": [1, 2, 3, 4]})
    customers = pd.DataFrame({"visits": [None, 9], "shop": ["new", "b"], "age": [None, 5]})
    assert encode(customers, training).tolist() == [[30, 1, 0, 0, 0, 2.5], [5, 0, 0, 1, 0, 9]]


def test_forests_get_fewer_trees_on_large_worlds_and_then_none():
    assert [settings_for("grf", rows, 20)["trees"] for rows in (1000, 400_000, 830_000)] == [100, 50, 24]
    assert settings_for("grf", 840_000, 20) is None
    assert settings_for("utboost", 840_000, 20) == PEERS["utboost"]


def test_the_summary_compares_with_each_worlds_best_peer():
    scores = [
        Score("a", 9, 3, {"ours": 0.25}, {"p": 2, "q": 4}),
        Score("b", 9, 3, {"ours": 2}, {"p": None, "q": 1}),
        Score("no room", 9, 0, {"ours": 0.1}, {"p": 0.001}),
    ]
    assert Scoreboard([], ["ours"], ["p", "q"]).summary(scores) == [
        "ours over the best peer, on 2 of 3 worlds: geometric mean 0.500, worst 2.000 (b)",
        "Incomplete: ? marks the worlds on which q did not run.",
    ]


def test_worlds_are_selected_by_pattern(module):
    worlds = load_worlds(module)
    assert len(select_worlds(worlds, None)) == 4
    assert select_worlds(worlds, ["large/*", "*/plain"]) == ["large/plain", "large/same", "small/plain"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "small"], "No world matches 'small'"),
        (["--worlds", "absent.py"], "not a Python file"),
        (["--peer-results", "absent.csv"], "Cannot read absent.csv"),
        (["--models", "best", "--peers"], "no model 'best'"),
    ],
)
def test_bad_options_are_refused(module, capsys, options, message):
    with pytest.raises(UpliftError, match=message):
        run(capsys, module, *options)


def test_extrapolation_counts_the_fixed_cost_once():
    assert extrapolate([4, 12], [3.0, 7.0], 500) == 251
