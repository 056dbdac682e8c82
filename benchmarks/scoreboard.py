"""Regrets by world, and how ours compare with the best peer's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

LEFT_OUT = "-"
NOT_RUN = "?"
_NO_REGRET = 1e-9


@dataclass(frozen=True)
class Score:
    world: str
    perfect: float  # profit per customer under perfect targeting
    single: float  # the best single arm's regret
    ours: dict[str, float]
    peers: dict[str, float | None]  # None where a peer is left out; no entry where it has not run
    trees: int | None = None
    real_cost: dict[str, float] = field(default_factory=dict)  # over the expected cost, under a budget

    @property
    def best_peer(self) -> float | None:
        return min((regret for regret in self.peers.values() if regret is not None), default=None)

    def ratio(self, model: str) -> float | None:
        """Undefined where one arm is best for everyone, or a peer is perfect: there is no loss to compare with."""
        if self.best_peer is None or min(self.single, self.best_peer) < _NO_REGRET:
            return None
        return max(self.ours[model], _NO_REGRET) / self.best_peer

    def gain_over_single(self, model: str) -> float:
        """As a share of the best single arm's profit."""
        return (self.single - self.ours[model]) / abs(self.perfect - self.single)


@dataclass(frozen=True)
class Scoreboard:
    """Prints a line at a time, as a world can take minutes."""

    worlds: Sequence[str]
    models: Sequence[str]
    peers: Sequence[str]

    @property
    def _titles(self) -> list[str]:
        ours = [title for model in self.models for title in (model, f"{model}/peer", f"{model} vs single")]
        return ["trees", "single arm", *self.peers, *ours]

    def header(self) -> str:
        return self._align("world", self._titles)

    def line(self, score: Score) -> str:
        cells = [_number(score.trees, "d"), _number(score.single)]
        cells += [_number(score.peers[peer]) if peer in score.peers else NOT_RUN for peer in self.peers]
        for model in self.models:
            gain = _number(score.gain_over_single(model), "+.1%")
            cells += [_number(score.ours[model]), _number(score.ratio(model), ".2f"), gain]
        return self._align(score.world, cells)

    def summary(self, scores: Sequence[Score]) -> list[str]:
        lines = []
        for model in self.models:
            if ratios := {score.world: ratio for score in scores if (ratio := score.ratio(model)) is not None}:
                worst = max(ratios, key=ratios.__getitem__)
                lines.append(
                    f"{model} over the best peer, on {len(ratios)} of {len(scores)} worlds: "
                    f"geometric mean {geometric_mean(ratios.values()):.3f}, worst {ratios[worst]:.3f} ({worst})"
                )
            if costs := {score.world: score.real_cost[model] for score in scores if model in score.real_cost}:
                astray = ", ".join(f"{world} {cost:.3f}" for world, cost in costs.items() if abs(cost - 1) > 0.1)
                lines.append(
                    f"{model}, real over expected cost at half its unlimited cost, on {len(costs)} worlds: geometric "
                    f"mean {geometric_mean(costs.values()):.3f}, from {min(costs.values()):.3f} to "
                    f"{max(costs.values()):.3f}; more than 10 % off: {astray or 'none'}"
                )
        if absent := [peer for peer in self.peers if any(peer not in score.peers for score in scores)]:
            lines.append(f"Incomplete: {NOT_RUN} marks the worlds on which {', '.join(absent)} did not run.")
        return lines

    def _align(self, world: str, cells: Sequence[str]) -> str:
        padded = (cell.rjust(max(len(title), 6)) for cell, title in zip(cells, self._titles, strict=True))
        return "  ".join([world.ljust(max(map(len, ["world", *self.worlds]))), *padded])


def _number(value: float | None, spec: str = ".4f") -> str:
    return LEFT_OUT if value is None else format(value, spec)
