"""Simulated coupon tests with exact true revenue, cost and profit for every customer and arm.

    world = World("garden", "thresholds", seed=1)
    world.campaign()                  # the campaign file, as a dict
    world.sample().frame              # features, `arm` and `revenue`
    world.sample(30_000, 9).profit    # the truth, customers by arms

A world's seed decides which features matter. The truth is worked out here, apart from the product's
arithmetic, and holds up to the rounding of baskets to cents.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.simulation.baskets import Floats
from benchmarks.simulation.customers import FEATURE_PATTERNS, Population
from benchmarks.simulation.mechanisms import MECHANISMS, Response, Scene
from benchmarks.simulation.shapes import SHAPES

__all__ = ["DEFAULT_WORLDS", "EFFECTS", "SHAPES", "Sample", "World"]

EFFECTS = tuple(MECHANISMS)
# One shape per mechanism, smallest first.
DEFAULT_WORLDS = (
    "subscription/never_zero",
    "pharmacy/none",
    "garden/thresholds",
    "grocery/basket_only",
    "boutique/backfire",
    "newsletter/creatives",
    "apparel/returns",
    "department/categories",
    "electronics/tangled",
)

_REACH = 0.55  # the smallest share of a minimum basket from which anyone tops up
_OVERSHOOT = 0.12  # a top-up ends evenly between the minimum and this share above it
_REFUND = 0.7  # a net refund, as a share of a basket
_CENT = 0.01


@dataclass(frozen=True)
class Sample:
    """The arrays are expectations, customers by arms."""

    frame: pd.DataFrame
    conversion: Floats  # the chance of positive revenue
    revenue: Floats  # before the discount, net of refunds
    cost: Floats  # discount and contact
    profit: Floats


class World:
    def __init__(self, shape: str, effects: str, seed: int = 0) -> None:
        if shape not in SHAPES or effects not in EFFECTS:
            raise ValueError(f"No world {shape}/{effects}: the shapes are {list(SHAPES)}, the effects {EFFECTS}.")
        self.shape, self.effects, self.seed = SHAPES[shape], effects, seed
        self.arms = list(self.shape.offers)
        self.shares = np.array([offer.share for offer in self.shape.offers.values()])
        self._entropy = [seed, *shape.encode()]
        self._population = Population(self.shape, self._rng(0))

    def campaign(self) -> dict[str, Any]:
        arms = {
            name: {term: value for term, value in asdict(offer).items() if value and term != "share"}
            for name, offer in self.shape.offers.items()
        }
        margin, features = self.shape.margin, list(FEATURE_PATTERNS)
        return {"name": "world", "margin": margin, "control": self.arms[0], "arms": arms, "features": features}

    def sample(self, rows: int | None = None, seed: int = 0) -> Sample:
        rng = self._rng(2, seed)
        frame, traits = self._population.draw(rng, rows or self.shape.rows)
        # The mechanism's own random constants start afresh, so that every sample shares them.
        scene = Scene(self.shape, traits, self._rng(1))
        response = MECHANISMS[self.effects](scene)
        arm = rng.choice(len(self.arms), size=len(frame), p=self.shares)
        frame["arm"] = np.array(self.arms)[arm]
        frame["revenue"] = self._draw_revenue(scene, response, arm, rng)

        conversion = np.broadcast_to(response.chance, scene.bite.shape).copy()
        basket, discount = self._expect_purchase(scene, response)
        revenue = conversion * basket - response.refund * _REFUND * response.basket
        cost = conversion * discount + [offer.contact_cost for offer in self.shape.offers.values()]
        return Sample(frame, conversion, revenue, cost, self.shape.margin * revenue - cost)

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._entropy, spawn_key=purpose))

    def _draw_revenue(
        self, scene: Scene, response: Response, arm: NDArray[np.intp], rng: np.random.Generator
    ) -> Floats:
        rows, minimum = len(arm), scene.minimum[arm]

        def received(values: Floats | float) -> Floats:
            return np.broadcast_to(values, scene.bite.shape)[np.arange(rows), arm]

        usual = received(response.basket) * self.shape.spread.draw(rng, rows)
        tops_up = (usual > _REACH * minimum) & (usual < minimum - _CENT / 2)
        tops_up &= rng.random(rows) < received(response.top_up)
        basket = np.where(tops_up, minimum * (1 + _OVERSHOOT * rng.random(rows)), np.maximum(usual, _CENT))
        fate = rng.random(rows)
        outcomes = [fate < received(response.chance), 1 - fate <= received(response.refund)]
        return np.round(np.select(outcomes, [basket, -_REFUND * usual]), 2)

    def _expect_purchase(self, scene: Scene, response: Response) -> tuple[Floats, Floats]:
        """A buyer's expected basket and discount."""

        def above(edge: Floats) -> tuple[Floats, Floats]:
            chance, share = self.shape.spread.tail(np.maximum(edge, 1e-9) / response.basket)
            return chance, share * response.basket

        least = scene.minimum - _CENT / 2
        qualifies, qualifying_spend = above(least)
        covers, covering_spend = above(np.maximum(least, scene.amount))
        # A fixed coupon pays its amount, or the whole of a smaller basket.
        discount = scene.rate * qualifying_spend + scene.amount * covers + (qualifying_spend - covering_spend)

        in_reach, spend_in_reach = above(_REACH * scene.minimum)
        tops_up = response.top_up * (in_reach - qualifies)
        raised = scene.minimum * (1 + _OVERSHOOT / 2)
        basket = response.basket + tops_up * raised - response.top_up * (spend_in_reach - qualifying_spend)
        return basket, discount + tops_up * (scene.rate * raised + scene.amount)
