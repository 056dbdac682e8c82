"""The shops: their tests' sizes, arms and economics. All are invented."""

from dataclasses import dataclass

from benchmarks.simulation.baskets import Gamma, LogNormal, Pareto, Spread, Weibull


@dataclass(frozen=True)
class Offer:
    share: float
    percent: float = 0
    amount: float = 0
    min_basket: float = 0
    contact_cost: float = 0


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int
    margin: float
    conversion: float  # under control, roughly
    basket: float  # a buyer's mean, roughly
    spread: Spread
    offers: dict[str, Offer]  # control first
    gaps: float = 0  # the share of values missing from the features that have gaps


SHAPES = {
    "subscription": Shape(40_000, 12, 0.50, 0.20, 42, Gamma(2.0), {
        "control": Offer(0.40), "P10": Offer(0.25, percent=10), "A3": Offer(0.25, amount=3),
        "A8": Offer(0.10, amount=8),
    }),
    "pharmacy": Shape(60_000, 14, 0.35, 0.09, 38, LogNormal(0.7), {
        "control": Offer(0.25), "reminder": Offer(0.25, contact_cost=0.05), "P5": Offer(0.25, percent=5),
        "A5": Offer(0.25, amount=5),
    }),
    "garden": Shape(80_000, 20, 0.42, 0.12, 70, LogNormal(0.55), {
        "control": Offer(0.20), "A5_from_40": Offer(0.25, amount=5, min_basket=40),
        "A10_from_75": Offer(0.25, amount=10, min_basket=75), "A20_from_130": Offer(0.20, amount=20, min_basket=130),
        "P10_from_50": Offer(0.10, percent=10, min_basket=50),
    }),
    "grocery": Shape(120_000, 18, 0.35, 0.20, 55, Gamma(3.5), {
        "control": Offer(0.30), "P5": Offer(0.25, percent=5), "P10": Offer(0.25, percent=10),
        "A5": Offer(0.20, amount=5),
    }),
    "boutique": Shape(90_000, 26, 0.62, 0.06, 130, LogNormal(0.9), {
        "control": Offer(0.15), "P10": Offer(0.30, percent=10), "P20": Offer(0.30, percent=20),
        "P30": Offer(0.20, percent=30), "P40": Offer(0.05, percent=40),
    }),
    "newsletter": Shape(150_000, 16, 0.40, 0.04, 65, Weibull(1.6), {
        "control": Offer(0.10), "story": Offer(0.40, contact_cost=0.01), "bestsellers": Offer(0.35, contact_cost=0.01),
        "catalogue": Offer(0.15, contact_cost=0.55),
    }),
    "apparel": Shape(100_000, 24, 0.52, 0.15, 85, Gamma(1.8), {
        "control": Offer(0.50), "P15": Offer(0.30, percent=15), "A10": Offer(0.20, amount=10, min_basket=30),
    }, gaps=0.05),
    "department": Shape(110_000, 30, 0.45, 0.10, 90, Weibull(1.2), {
        "control": Offer(0.25), "P10": Offer(0.35, percent=10), "P20": Offer(0.15, percent=20),
        "A10": Offer(0.22, amount=10), "letter": Offer(0.03, contact_cost=0.40),
    }, gaps=0.20),
    "electronics": Shape(140_000, 40, 0.33, 0.02, 210, Pareto(2.6), {
        "control": Offer(1 / 3), "P8": Offer(1 / 3, percent=8), "A25": Offer(1 / 3, amount=25, contact_cost=0.02),
    }),
}  # fmt: skip
