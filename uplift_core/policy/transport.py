"""The best arm for each customer under caps per arm, at a given price of cost: a transportation problem.

Customers first choose at a toll per arm. Then chains of moves mend the counts: one customer from A to B, another
from B to C, always along the chain that loses least, which keeps the assignment the best one for its counts.
The tolls come from the same problem on every eighth customer, so few moves are needed.

Values are integers, so that rounding cannot make a cycle of moves look like a gain. Their low bits are noise,
which lets a toll divide equal customers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.jit import inlined, kernel

Matrix = NDArray[np.floating[Any]]
Arms = NDArray[np.int8]
Ints = NDArray[np.int64]

_LEVELS = 2.0**38
_NOISE_BITS = 16
_NO_WAY = 2**61
_THINNING = 8
_FEW_CUSTOMERS = 512
_BLOCK_PER_ARM = 16


class _Values(NamedTuple):
    gain: Matrix
    cost: Matrix
    per_gain: float
    per_cost: float
    control: int
    stride: int


def fill_caps(
    gain: Matrix, cost: Matrix, control: int, caps: Ints, weights: tuple[float, float], largest: float
) -> tuple[Arms, NDArray[np.float64]]:
    """The arms with the most `weights[0] * gain - weights[1] * cost`, and what one more place in each arm would add.

    No such value is above `largest` in size, and the control's cap is above the number of customers.
    """
    scale, strides = _LEVELS / (largest or 1.0), [1]
    while len(gain) > _FEW_CUSTOMERS * strides[-1]:
        strides.append(strides[-1] * _THINNING)
    tolls = np.where(caps == 0, _NO_WAY, 0)
    for stride in reversed(strides):
        room = -(-caps // stride)
        room[control] = caps[control]
        arms, tolls = _solve(_Values(gain, cost, weights[0] * scale, weights[1] * scale, control, stride), room, tolls)
    return arms, tolls / (scale * 2**_NOISE_BITS)


@inlined
def _value(values: _Values, customer: int, arm: int) -> int:
    row = customer * values.stride
    level = np.int64(values.per_gain * values.gain[row, arm] - values.per_cost * values.cost[row, arm])
    mixed = np.uint64(row * 64 + arm) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    noise = np.int64(mixed >> np.uint64(64 - _NOISE_BITS)) | 1
    return (level << _NOISE_BITS) - noise * (arm != values.control)  # type: ignore[return-value]


@kernel
def _solve(values: _Values, caps: Ints, tolls: Ints) -> tuple[Arms, Ints]:
    n_arms, n_customers = len(caps), -(-len(values.gain) // values.stride)
    block = _BLOCK_PER_ARM * n_arms
    n_blocks = max(-(-n_customers // block), 1)
    # A tournament over blocks of customers, with node 1 at its top: the least loss of a move between two arms.
    loss = np.full((2 * n_blocks, n_arms, n_arms), _NO_WAY)
    mover = np.zeros((2 * n_blocks, n_arms, n_arms), dtype=np.uint32)
    arms, counts = np.empty(n_customers, dtype=np.int8), np.zeros(n_arms, dtype=np.int64)
    own = np.empty(n_arms, dtype=np.int64)
    for leaf in range(n_blocks):
        for customer in range(leaf * block, min((leaf + 1) * block, n_customers)):
            best, most = 0, -2 * _NO_WAY
            for arm in range(n_arms):
                own[arm] = _value(values, customer, arm)
                if own[arm] - tolls[arm] > most:
                    best, most = arm, own[arm] - tolls[arm]
            arms[customer] = best
            counts[best] += 1
            for arm in range(n_arms):
                _enter(loss, mover, n_blocks + leaf, best, arm, own[best] - own[arm], customer)
    for node in range(n_blocks - 1, 0, -1):
        for arm in range(n_arms):
            _play(loss, mover, node, arm)

    while True:
        distance, onward = _cheapest_ways_to_room(loss[1], counts < caps)
        overfull = np.argmax(counts - caps)
        source = int(overfull if counts[overfull] > caps[overfull] else np.argmin(distance))
        if counts[source] <= caps[source] and distance[source] >= 0:
            return arms, distance
        movers = mover[1].copy()
        while onward[source] >= 0:
            target = onward[source]
            customer = movers[source, target]
            arms[customer] = target
            counts[source] -= 1
            counts[target] += 1
            _replay(values, arms, loss, mover, customer // block, source)
            _replay(values, arms, loss, mover, customer // block, target)
            source = target


@inlined
def _enter(loss: Ints, mover: NDArray[Any], node: int, source: int, target: int, lost: int, customer: int) -> None:
    if lost < loss[node, source, target]:
        loss[node, source, target], mover[node, source, target] = lost, customer


@inlined
def _play(loss: Ints, mover: NDArray[Any], node: int, source: int) -> None:
    for target in range(loss.shape[1]):
        child = 2 * node + (loss[2 * node + 1, source, target] < loss[2 * node, source, target])
        loss[node, source, target] = loss[child, source, target]
        mover[node, source, target] = mover[child, source, target]


@kernel
def _replay(values: _Values, arms: Arms, loss: Ints, mover: NDArray[Any], leaf: int, source: int) -> None:
    """Bring the moves out of `source` up to date after a change in one block."""
    node, block = len(loss) // 2 + leaf, _BLOCK_PER_ARM * loss.shape[1]
    for target in range(loss.shape[1]):
        loss[node, source, target] = _NO_WAY
    for customer in range(leaf * block, min((leaf + 1) * block, len(arms))):
        if arms[customer] == source:
            held = _value(values, customer, source)
            for target in range(loss.shape[1]):
                _enter(loss, mover, node, source, target, held - _value(values, customer, target), customer)
    while node > 1:
        node //= 2
        _play(loss, mover, node, source)


@kernel
def _cheapest_ways_to_room(loss: Ints, has_room: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """Bellman-Ford: per arm, the least loss of a chain of moves that ends where there is room, and its next arm."""
    distance, onward = np.where(has_room, 0, _NO_WAY), np.full(len(loss), -1)
    changed = True
    while changed:
        changed = False
        for source in range(len(loss)):
            for target in range(len(loss)):
                is_way = loss[source, target] < _NO_WAY and distance[target] < _NO_WAY
                if is_way and loss[source, target] + distance[target] < distance[source]:
                    distance[source], onward[source], changed = loss[source, target] + distance[target], target, True
    return distance, onward


@kernel
def exchanges(before: Arms, after: Arms, n_arms: int) -> Ints:
    """Number the moves from `before` to `after` by chain. Any set of whole chains keeps the caps that both keep.

    A chain is a cycle, or leads from an arm that shrinks to one that grows. Every customer given here moves.
    """
    first, following = np.full(n_arms, -1), np.empty(len(before), dtype=np.int64)
    surplus = np.zeros(n_arms, dtype=np.int64)
    for move in range(len(before)):
        following[move], first[before[move]] = first[before[move]], move
        surplus[before[move]] += 1
        surplus[after[move]] -= 1
    chain, n_chains = np.empty(len(before), dtype=np.int64), 0
    walk, depth = np.empty(n_arms, dtype=np.int64), 0
    while depth or first.max() >= 0:
        arm = after[walk[depth - 1]] if depth else np.argmax(surplus) if surplus.max() > 0 else np.argmax(first)
        walk[depth], first[arm] = first[arm], following[first[arm]]
        depth += 1
        arm, start = after[walk[depth - 1]], 0
        while start < depth and before[walk[start]] != arm:
            start += 1
        if start == depth and surplus[arm] < 0:
            start = 0
            surplus[before[walk[0]]] -= 1
            surplus[arm] += 1
        for step in range(start, depth):
            chain[walk[step]] = n_chains
        n_chains += start < depth
        depth = start
    return chain
