"""The arms that each peer chose, kept on disk so that a rerun fits only our models."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.peers.environment import REQUIREMENTS, find_rscript, run_worker
from benchmarks.peers.problem import Problem
from benchmarks.peers.settings import Settings

CACHE = Path(__file__).parents[1] / ".results"


def cache_paths(problem: Problem, peers: Mapping[str, Settings]) -> dict[str, Path]:
    """Named by the data itself, which covers the worlds module, whatever it imports, the world and its seed."""
    versions = [line for line in REQUIREMENTS.read_text().splitlines() if not line.startswith("#")]
    data = problem.digest()
    keys = {peer: json.dumps([data, versions, settings], sort_keys=True) for peer, settings in peers.items()}
    return {peer: CACHE / f"{peer}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.npy" for peer, key in keys.items()}


def peer_choices(
    problem: Problem, peers: Mapping[str, Settings], threads: int, cached_only: bool
) -> dict[str, NDArray[np.uint8]]:
    """A peer is absent where it has no cached result and may not, or cannot, be fitted."""
    paths = cache_paths(problem, peers)
    missing = [] if cached_only else [peer for peer in peers if not paths[peer].exists()]
    if runnable := [peer for peer in missing if peer != "grf" or find_rscript()]:
        CACHE.mkdir(exist_ok=True)
        jobs = [{"peer": peer, "settings": peers[peer], "out": str(paths[peer])} for peer in runnable]
        run_worker(problem, threads, "choose", jobs)
    return {peer: np.load(path) for peer, path in paths.items() if path.exists()}
