"""How customers respond to each arm. Every mechanism works on every shape."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from benchmarks.simulation.baskets import Floats
from benchmarks.simulation.customers import CATEGORIES, CHANNELS, Traits
from benchmarks.simulation.shapes import Shape


@dataclass(frozen=True)
class Response:
    """Each field broadcasts to customers by arms."""

    chance: Floats  # of a purchase
    basket: Floats  # a buyer's mean, before topping up
    top_up: Floats | float = 0.0  # the chance that a basket within reach of the minimum is raised to it
    refund: Floats | float = 0.0  # the chance that returns outweigh purchases; excludes a purchase


class Scene:
    """What mechanisms build on: behaviour under control, and the offers as a customer sees them."""

    def __init__(self, shape: Shape, traits: Traits, rng: np.random.Generator) -> None:
        self.shape, self.traits, self.rng = shape, traits, rng
        z, offers = traits.scores, shape.offers.values()
        price_level = rng.normal(0, 0.15, len(CATEGORIES) + 1)[traits.category]
        self.basket = shape.basket * np.exp(0.3 * z[0] + 0.15 * np.minimum(z[2], 1) + price_level - 0.05)
        activity = 0.55 * z[1] + 0.3 * np.maximum(z[2], -0.5) + 0.45 * traits.member - 0.25 * (traits.channel == 2)
        self.chance = 1 - (1 - shape.conversion) ** np.exp(activity - 0.35)
        self.is_offer = np.arange(len(offers)) > 0
        self.rate = np.array([offer.percent / 100 for offer in offers])
        self.amount = np.array([offer.amount for offer in offers], dtype=np.float64)
        self.minimum = np.array([offer.min_basket for offer in offers], dtype=np.float64)
        # A discount as a share of the margin: at 0.5, sales must double to pay for it.
        self.bite = np.minimum(self.rate + self.amount / self.basket, 1) / shape.margin

    def more_often(self, factor: Floats) -> Floats:
        """The chance of buying when occasions to buy come `factor` times as often."""
        return np.asarray(1 - (1 - self.chance) ** factor)


def basket_only(scene: Scene) -> Response:
    """Nobody buys more often. Some stock up under a percentage; others spend a fixed coupon several times over."""
    z = scene.traits.scores
    stocks_up = np.clip(0.35 + 0.45 * z[3] + 0.3 * scene.traits.member, 0, 1.3)
    windfall = 7.5 * expit(2.5 * (z[4] - 0.5 * z[3] - 0.4))
    browses = 0.12 * np.tanh(z[5]) * (scene.is_offer & (scene.rate + scene.amount == 0))
    basket = scene.basket * (1 + 2.3 * stocks_up * scene.rate / scene.shape.margin + browses)
    return Response(scene.chance, basket + windfall * scene.amount)


def backfire(scene: Scene) -> Response:
    """Each customer has a depth that tempts most. Far past it the goods look cheap, and sales fall below control."""
    z = scene.traits.scores
    ideal = 0.06 + 0.42 * ndtr(1.6 * z[3] - 0.6 * z[0])
    reach = scene.bite / ideal
    tempted = 5.5 * ideal * expit(2.2 * z[4] + 0.3) * (reach * np.exp(1 - reach)) ** 4
    suspicious = 1 - 0.5 * expit(3 * (reach - 2.2)) * scene.is_offer
    return Response(scene.more_often((1 + tempted) * suspicious), scene.basket * (1 - 0.12 * np.tanh(scene.bite)))


def categories(scene: Scene) -> Response:
    """The response depends on text: a price elasticity and a liking for each arm by category, and on the channel."""
    traits, levels = scene.traits, len(CATEGORIES) + 1
    elasticity = scene.rng.permutation(np.linspace(0, 2.0, levels))[traits.category]
    liking = scene.rng.normal(0, 0.22, (levels, len(scene.rate)))[traits.category[:, 0]]
    by_channel = scene.rng.permutation(np.linspace(0.7, 1.3, len(CHANNELS)))[traits.channel]
    newcomer = 0.45 * traits.unknown * (scene.amount > 0)
    lift = elasticity * by_channel * np.minimum(scene.bite, 0.7) + (liking + newcomer) * scene.is_offer
    return Response(scene.more_often(np.exp(lift)), scene.basket * np.exp(0.3 * liking * scene.is_offer))


def creatives(scene: Scene) -> Response:
    """Each message has an audience of its own, whatever its discount. Any contact annoys some customers."""
    z, arms = scene.traits.scores, len(scene.rate)
    angle = 2 * np.pi * (np.arange(arms) / (arms - 1) + scene.rng.random())
    appeal = np.logaddexp(0, 2 * (np.cos(angle) * z[3] + np.sin(angle) * z[4])) / 2
    effort = np.array([1 + 1.5 * offer.contact_cost for offer in scene.shape.offers.values()])
    annoyed = 0.45 * expit(3 * (z[5] - 0.6))
    # Those won over are won whether or not they were likely to buy.
    won = scene.shape.conversion * 0.5 * effort * appeal * scene.is_offer
    kept = scene.chance * (1 - annoyed * scene.is_offer)
    return Response(kept + (1 - kept) * won, scene.basket)


def never_zero(scene: Scene) -> Response:
    """Everyone is billed. An offer adds extras to the bill, with diminishing returns, and prompts some to cut back."""
    z = scene.traits.scores
    appetite = np.maximum(0.55 + 0.5 * z[3] + 0.35 * z[4] * scene.traits.member, 0)
    worth = 1.4 * scene.rate * scene.shape.basket + scene.amount
    extras = appetite * 1.1 * np.sqrt(worth * scene.shape.basket)
    cuts_back = 0.12 * (z[5] > 0.7) * scene.is_offer
    return Response(np.ones_like(scene.chance), scene.basket * (1 - cuts_back) + extras)


def returns(scene: Scene) -> Response:
    """Offers bring orders, but some customers use them to swap an earlier purchase, and end with a net refund."""
    z = scene.traits.scores
    keen = np.clip(2.6 + 1.3 * z[3] - 0.7 * z[1], 0, None)
    active = scene.more_often(1 + keen * np.minimum(scene.bite, 0.6) + 0.08 * scene.is_offer)
    habit = expit(2 * z[4] + z[0] - 1.5)
    sent_back = 0.04 + habit * (0.2 + 0.35 * np.tanh(4 * scene.bite))
    return Response(active * (1 - sent_back), scene.basket, refund=active * sent_back)


def thresholds(scene: Scene) -> Response:
    """A coupon tempts those whose usual basket is near its minimum or above, and pulls smaller baskets up to it."""
    z = scene.traits.scores
    attainable = expit(5 * (1.25 - scene.minimum / scene.basket))
    hunter = ndtr(1.8 * z[3] + 0.6 * scene.traits.member - 0.9)
    tempted = hunter * attainable * 4.0 * np.minimum(scene.bite, 0.6)
    top_up = 0.05 + 0.9 * expit(2 * z[4] + z[3])
    return Response(scene.more_often(1 + tempted), scene.basket, top_up=top_up)


def tangled(scene: Scene) -> Response:
    """A probit link with a reservation price, a ridge, a crossing of two traits and a cycle."""
    z = scene.traits.scores
    reservation = 0.12 + 0.3 * ndtr(z[5])
    convinced = np.clip(scene.bite / reservation, 0, 1) ** 2
    ridge = np.exp(-((z[3] - 0.7 * z[6]) ** 2))
    prefers_percent = np.tanh(2 * z[4] * z[7]) * np.sign(scene.rate - scene.amount)
    shift = convinced * (0.5 * ridge + 0.22 * prefers_percent) + 0.1 * np.sin(2.5 * z[2]) * scene.is_offer
    trades_up = 1 + 0.3 * convinced * (scene.rate > 0) * (np.minimum(z[0], z[6]) > -0.2)
    return Response(ndtr(ndtri(scene.chance) + shift), scene.basket * trades_up)


def none(scene: Scene) -> Response:
    """No arm changes anything, so every offer only costs."""
    return Response(scene.chance, scene.basket)


MECHANISMS: dict[str, Callable[[Scene], Response]] = {
    mechanism.__name__: mechanism
    for mechanism in (basket_only, backfire, categories, creatives, never_zero, returns, thresholds, tangled, none)
}
